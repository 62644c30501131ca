//! The text that stays on the user's screen when the server has ended.

use crate::agents::figures::is_control;

/// Pi's last output, with its resume command changed into one that starts us.
pub fn from_pi(mut lines: Vec<String>, resume_with: Option<&str>) -> String {
    if let Some(label) = lines
        .iter()
        .rposition(|line| line.contains("To resume this session:"))
    {
        // An older Pi has the command beside its label, not below it.
        let at = label + usize::from(!lines[label].contains(" pi "));
        if let Some((before, arguments)) = lines.get(at).and_then(|line| line.split_once("pi "))
            && (at == label || before.is_empty())
        {
            match resume_with {
                Some(program) => lines[at] = format!("{before}{program} {arguments}"),
                None => drop(lines.drain(label..=at)),
            }
        }
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

/// A message of our own. It may quote git or an agent, so control characters are removed.
pub fn line(message: &str) -> String {
    message.replace(|c: char| is_control(c) && c != '\n' && c != '\t', " ") + "\n"
}

#[test]
fn the_resume_command_is_ours_whether_it_is_below_its_label_or_beside_it() {
    for gap in ["\n", " "] {
        let said = |program: &str| {
            format!("pi is done\nTo resume this session:{gap}{program} --session 1\n")
        };
        let lines = || said("pi").lines().map(String::from).collect();
        assert_eq!(from_pi(lines(), Some("ours")), said("ours"));
        assert_eq!(from_pi(lines(), None), "pi is done\n");
    }
}
