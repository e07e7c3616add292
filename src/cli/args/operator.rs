//! The flags of the `helm` command alone. They stand before that word.

use clap::Args;

use crate::model::Text;

#[derive(Args, Clone)]
#[command(next_help_heading = "Before the word helm")]
pub struct OperatorArgs {
    /// Also check the chart's operator: this template, with the chart's merged values
    #[arg(long, value_name = "NAME|PATH")]
    pub template: Option<String>,
    /// The operator's ServiceAccount [default: the template's, or the chart's one bound account]
    #[arg(long, value_name = "[NAMESPACE:]NAME", requires = "template", value_parser = account)]
    pub account: Option<Text>,
    /// The namespaces that the operator watches; empty means all
    #[arg(long, value_name = "A,B", value_delimiter = ',', requires = "template")]
    pub target_namespaces: Vec<Text>,
}

fn account(text: &str) -> Result<Text, &'static str> {
    let text = text.strip_prefix("system:serviceaccount:").unwrap_or(text);
    let is_name = |part: &str| {
        let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
        !part.is_empty() && part.chars().all(is_allowed)
    };
    if text.splitn(2, ':').all(is_name) {
        Ok(text.into())
    } else {
        Err("name a ServiceAccount as NAMESPACE:NAME, or as NAME in the release's namespace")
    }
}
