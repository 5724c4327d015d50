//! Puts the page together from the files of `web/src`.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;

#[derive(rust_embed::Embed)]
#[folder = "web/src"]
struct Files;

fn text(name: &str) -> String {
    String::from_utf8_lossy(&Files::get(name).expect("the file is embedded").data).into_owned()
}

/// JSON that cannot end the script element that holds it.
fn inline_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("plain data").replace('<', "\\u003c")
}

/// `stored` is what the page uses in place of a server, or null.
pub(super) fn html(stored: &impl Serialize) -> String {
    // An import map of data URLs lets plain ES modules live in one file, with no bundler.
    let module = |name: &str| {
        (
            format!("ranklens/{name}"),
            format!("data:text/javascript;base64,{}", BASE64_STANDARD.encode(text(name))),
        )
    };
    let imports =
        BTreeMap::from_iter(Files::iter().filter(|name| name.ends_with(".js")).map(|name| module(&name)));
    let mut sheets = Vec::from_iter(Files::iter().filter(|name| name.ends_with(".css")));
    // The common one comes first, so that those of the pages can override it.
    sheets.sort_by_key(|name| (name != "style.css", name.clone()));
    let styles = Vec::from_iter(sheets.iter().map(|name| text(name)));
    text("index.html")
        .replacen("/*style*/", &styles.concat(), 1)
        .replacen("\"imports\"", &inline_json(&BTreeMap::from([("imports", imports)])), 1)
        .replacen("<!--stored-->", &inline_json(stored), 1)
}

/// The crate gives plotly.js only together with MathJax, which we do not need.
pub(super) fn plotly_js() -> String {
    let both = plotly::Plot::offline_js_sources();
    let script = both
        .split("</script>")
        .find(|script| script.contains("plotly.js v"))
        .expect("the crate embeds plotly.js");
    script.split_once('>').expect("a script element").1.into()
}
