use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::config::Key;
use crate::terminal::{Modes, Tracking};

fn frame(chunks: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<Input> {
    let mut framer = Framer::default();
    let inputs: Vec<Input> = chunks
        .into_iter()
        .flat_map(|chunk| framer.feed(chunk.as_ref()))
        .collect();
    [inputs, framer.flush()].concat()
}

fn kinds(bytes: &str) -> Vec<Kind> {
    frame([bytes]).iter().map(|input| input.kind).collect()
}

/// A key, then how it arrives: legacy, with modifyOtherKeys, and with the kitty protocol.
const CORPUS: &[(&str, [&[&str]; 3])] = &[
    (
        "a",
        [&["a"], &[], &["\x1b[97u", "\x1b[97;1:2u", "\x1b[97;129u"]],
    ),
    (
        "X",
        [
            &["X"],
            &["\x1b[27;2;88~"],
            &["\x1b[120;2u", "\x1b[120:88;2u"],
        ],
    ),
    ("?", [&["?"], &["\x1b[27;2;63~"], &["\x1b[47:63;2u"]]),
    (
        "enter",
        [&["\r", "\x1bOM"], &[], &["\x1b[13u", "\x1b[57414u"]],
    ),
    ("shift+enter", [&[], &["\x1b[27;2;13~"], &["\x1b[13;2u"]]),
    (
        "alt+enter",
        [&["\x1b\r"], &["\x1b[27;3;13~"], &["\x1b[13;3u"]],
    ),
    ("ctrl+j", [&["\n"], &["\x1b[27;5;106~"], &["\x1b[106;5u"]]),
    (
        "esc",
        [&["\x1b"], &["\x1b[27;1;27~"], &["\x1b[27u", "\x1b[27;1:1u"]],
    ),
    ("tab", [&["\t"], &[], &["\x1b[9u"]]),
    (
        "shift+tab",
        [&["\x1b[Z"], &["\x1b[27;2;9~"], &["\x1b[9;2u"]],
    ),
    ("backspace", [&["\x7f", "\x08"], &[], &["\x1b[127u"]]),
    (
        "alt+backspace",
        [&["\x1b\x7f"], &["\x1b[27;3;127~"], &["\x1b[127;3u"]],
    ),
    (
        "ctrl+\\",
        [
            &["\x1c"],
            &["\x1b[27;5;92~"],
            &["\x1b[92;5u", "\x1b[92;69u"],
        ],
    ),
    ("ctrl+c", [&["\x03"], &["\x1b[27;5;99~"], &["\x1b[99;5u"]]),
    (
        "ctrl+shift+f",
        [&[], &["\x1b[27;6;70~"], &["\x1b[102:70;6u"]],
    ),
    ("alt+b", [&["\x1bb"], &["\x1b[27;3;98~"], &["\x1b[98;3u"]]),
    ("alt+]", [&["\x1b]"], &["\x1b[27;3;93~"], &["\x1b[93;3u"]]),
    (
        "down",
        [
            &["\x1b[B", "\x1bOB"],
            &[],
            &["\x1b[1;1:1B", "\x1b[1;129B", "\x1b[57420u"],
        ],
    ),
    (
        "alt+up",
        [&["\x1b[1;3A", "\x1b\x1b[A"], &[], &["\x1b[1;3:2A"]],
    ),
    (
        "ctrl+end",
        [&["\x1b[1;5F", "\x1b[4;5~"], &[], &["\x1b[1;5:1F"]],
    ),
    ("pageup", [&["\x1b[5~"], &[], &["\x1b[5;1:1~"]]),
    ("f5", [&["\x1b[15~"], &[], &["\x1b[15;1:2~"]]),
    // The same keys on Russian, Greek, Hebrew and Arabic layouts.
    ("a", [&["ф", "α", "ש"], &[], &["\x1b[1092::97u"]]),
    ("X", [&["Ч"], &[], &["\x1b[1095:1063:120;2u"]]),
    ("[", [&["х"], &[], &[]]),
    (
        "ctrl+c",
        [
            &[],
            &["\x1b[27;5;1089~"],
            &["\x1b[1089::99;5u", "\x1b[1572::99;5u"],
        ],
    ),
];

#[test]
fn every_encoding_of_a_key_is_that_key_and_keeps_its_bytes() {
    for (name, encodings) in CORPUS {
        for bytes in encodings.concat() {
            let [
                Input {
                    kind: Kind::Key(press),
                    raw,
                },
            ] = &frame([bytes])[..]
            else {
                panic!("{bytes:?} is not one key")
            };
            assert_eq!(
                (Some(press.key), &raw[..]),
                (Key::parse(name), bytes.as_bytes()),
                "{bytes:?}"
            );
        }
    }
}

#[test]
fn a_release_or_a_lone_modifier_is_never_a_press() {
    assert_eq!(
        kinds("\x1b[97;1:3u\x1b[92;5:3u\x1b[1;1:3B\x1b[5;1:3~\x1b[57441;2u"),
        [Kind::Other; 5]
    );
}

#[test]
fn replies_are_told_from_keys() {
    let replies = "\x1b[?7u\x1b[?62;22c\x1b]11;rgb:00/00/00\x07\x1b]4;1;rgb:ff/00/00\x1b\\\x1b[6;18;9t\x1b[?997;2n\x1b_Gi=1;OK\x1b\\";
    assert_eq!(kinds(replies), [Kind::Reply; 7]);
    assert_eq!(kinds("\x1b\x1b[?997;2n").len(), 2);
}

#[test]
fn a_paste_is_one_input_whatever_is_in_it() {
    let content = "\x1cx\r\x1b[B\x1b[200~é".repeat(1_000);
    let inputs = frame(format!("\x1b[200~{content}\x1b[201~").as_bytes().chunks(7));
    assert_eq!(
        (inputs.len(), inputs[0].kind, inputs[0].pasted()),
        (1, Kind::Paste, content.as_bytes())
    );
}

#[test]
fn the_mouse_is_reported_only_as_pi_asked() {
    let encode = |report: &str, tracking, sgr_mouse| {
        let Kind::Mouse(mouse) = kinds(report)[0] else {
            panic!()
        };
        mouse
            .encode(
                mouse.at,
                &Modes {
                    tracking,
                    sgr_mouse,
                    ..Modes::default()
                },
            )
            .map(|bytes| String::from_utf8(bytes).unwrap())
    };
    assert_eq!(
        encode("\x1b[<0;3;4m", Tracking::Clicks, true).unwrap(),
        "\x1b[<0;3;4m"
    );
    assert_eq!(
        encode("\x1b[<0;3;4m", Tracking::Clicks, false).unwrap(),
        "\x1b[M##$"
    );
    assert_eq!(encode("\x1b[<35;3;4M", Tracking::Drags, true), None);
}

fn stream() -> impl Strategy<Value = Vec<u8>> {
    let mut pieces: Vec<&str> = CORPUS
        .iter()
        .flat_map(|(_, encodings)| encodings.concat())
        .collect();
    pieces.extend([
        "\x1b[200~",
        "\x1b[201~",
        "\x1b]4;",
        "\x07",
        "\x1b\\",
        "\x1b[",
        "\x1bP>",
        "\x1b[<0;65535;0M",
        "\x1b[M",
        "👍",
        ";",
        "9999999999",
    ]);
    let piece = prop_oneof![4 => prop::sample::select(pieces).prop_map(Vec::from), 1 => any::<u8>().prop_map(|byte| vec![byte])];
    prop::collection::vec(piece, 0..30).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2_000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_byte_is_lost_and_the_result_is_the_same_however_reads_are_split(bytes in stream(), length in 1..9usize) {
        let whole = frame([&bytes]);
        prop_assert_eq!(&frame(bytes.chunks(length)), &whole);
        prop_assert!(whole.into_iter().flat_map(|input| input.raw).collect::<Vec<_>>().starts_with(&bytes));
    }
}
