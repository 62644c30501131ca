//! Checks that Pi has a model with credentials.

use anyhow::Result;

use super::Finding;
use crate::NAME;
use crate::agents::figures::{count, excerpt, one_line, short_list};
use crate::catalog::listing::Inventory;
use crate::runtime::Unusable;

/// `None` if Pi cannot be run, which another finding says.
pub(super) fn check(inventory: &Result<Inventory>) -> Option<Finding> {
    let problem = match inventory {
        Ok(Inventory { available, .. }) if !available.models.is_empty() => {
            let mut providers =
                Vec::from_iter(available.models.iter().map(|model| model.provider.clone()));
            providers.sort();
            providers.dedup();
            let text = format!(
                "{} with credentials, from {}",
                count(available.models.len(), "model"),
                short_list(&providers)
            );
            return Some(Finding::ok("models", text));
        }
        Err(error) if error.is::<Unusable>() => return None,
        Err(error) if !error.to_string().contains("No models available") => {
            format!(
                "Pi did not list its models. {}",
                excerpt(&one_line(&error.to_string()), 300)
            )
        }
        _ => format!(
            "no model has credentials. Run `{NAME}` and type /login, or set a provider's API key"
        ),
    };
    Some(Finding::problem("models", problem))
}
