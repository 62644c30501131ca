//! The images that an agent reads.

use super::*;

/// A home with a picture of 40 by 20 pixels, which the agent `one` has read. Its pane is open.
fn read_picture(rig: &Rig, name: &str) -> Terminal {
    let fixture = std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(name);
    rig.write(&format!("project/{name}"), std::fs::read(fixture).unwrap());
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", json!({}))
        .call("read", json!({ "path": name }));
    rig.model.agent("one").say(&"a paragraph\n\n".repeat(20));
    rig.model.main().finish(&term);
    command(&term, "a\r", "Follow up with one");
    term
}

#[test]
fn an_image_is_sent_once_as_a_png_and_is_cut_where_the_pane_ends() {
    for name in ["picture.png", "picture.jpg"] {
        let mut rig = home();
        rig.env.insert("KITTY_WINDOW_ID".into(), "1".into());
        let term = read_picture(&rig, name);
        // The last 3 of its 15 rows are in view.
        term.wait_for_output("a=p,");
        let output = term.output();
        has(
            output
                .split("a=p,")
                .nth(1)
                .unwrap()
                .split('\x1b')
                .next()
                .unwrap(),
            ",y=16,h=4,c=60,r=3,",
        );
        term.send("\x1b[5~");
        term.wait_for_output(",y=0,h=20,c=60,r=15,");
        term.wait_for_output(";iVBOR");
        assert_eq!(term.output().matches("a=t,f=100").count(), 1);
        lacks(term.text(), "[Image");
        command(&term, "d", "[detached");
        has(term.output(), "a=d,d=I");
    }
}

#[test]
fn a_terminal_without_graphics_gets_pis_text() {
    let rig = home();
    let term = read_picture(&rig, "picture.png");
    press(&term, "\x1b[5~", "[Image: [image/png] 40x20]");
    lacks(term.output(), "\x1b_Ga=t");
}
