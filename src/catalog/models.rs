//! Finds the model that a call names.

use crate::agents::{Model, Thinking};

const MAX_CHOICES: usize = 12;

/// Accepts `provider/id`, or a bare id that matches one model. Either may end in
/// `:<thinking level>`.
pub fn resolve(wanted: &str, available: &[Model]) -> Result<(Model, Option<Thinking>), String> {
    // A model id can end in something that looks like a thinking level, so the whole name is tried
    // first.
    for (name, thinking) in [(wanted, None), split_thinking(wanted)] {
        let full = available
            .iter()
            .find(|model| model.to_string().eq_ignore_ascii_case(name));
        let bare: Vec<&Model> = available
            .iter()
            .filter(|model| model.id.eq_ignore_ascii_case(name))
            .collect();
        match (full, bare.as_slice()) {
            (Some(model), _) | (None, &[model]) => return Ok((model.clone(), thinking)),
            (None, []) => {}
            (None, several) => {
                return Err(format!(
                    "The model {name:?} is ambiguous. Choose one of: {}.",
                    list(several)
                ));
            }
        }
    }
    let similarity = |model: &Model| {
        let (name, wanted) = (model.to_string().to_lowercase(), wanted.to_lowercase());
        f64::from(name.contains(&wanted)) + strsim::sorensen_dice(&name, &wanted)
    };
    let mut near: Vec<&Model> = available.iter().collect();
    near.sort_by(|a, b| similarity(b).total_cmp(&similarity(a)));
    Err(match near.len() {
        0 => format!("The model {wanted:?} is not available: no model has credentials."),
        1..=MAX_CHOICES => format!(
            "The model {wanted:?} is not available. Available: {}.",
            list(&near)
        ),
        all => format!(
            "The model {wanted:?} is not available. The nearest of {all}: {}.",
            list(&near[..MAX_CHOICES])
        ),
    })
}

pub fn split_thinking(name: &str) -> (&str, Option<Thinking>) {
    name.rsplit_once(':')
        .and_then(|(bare, level)| Some((bare, Some(Thinking::parse(level)?))))
        .unwrap_or((name, None))
}

fn list(models: &[&Model]) -> String {
    models
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pick(wanted: &str) -> Result<(String, Option<Thinking>), String> {
        let models = [
            ("a", "big"),
            ("b", "big"),
            ("b", "org/small"),
            ("c", "tuned:high"),
        ];
        let models = models.map(|(provider, id)| Model {
            provider: provider.into(),
            id: id.into(),
            context_window: 1,
        });
        resolve(wanted, &models).map(|(model, thinking)| (model.to_string(), thinking))
    }

    #[test]
    fn a_suffix_sets_thinking_unless_it_is_part_of_the_id() {
        assert_eq!(pick("a/big:low"), Ok(("a/big".into(), Some(Thinking::Low))));
        assert_eq!(pick("tuned:high"), Ok(("c/tuned:high".into(), None)));
        assert_eq!(pick("org/small"), Ok(("b/org/small".into(), None)));
    }

    #[test]
    fn errors_name_the_choices_nearest_first() {
        assert!(
            pick("big")
                .unwrap_err()
                .ends_with("Choose one of: a/big, b/big.")
        );
        assert!(
            pick("small")
                .unwrap_err()
                .contains("Available: b/org/small, ")
        );
    }
}
