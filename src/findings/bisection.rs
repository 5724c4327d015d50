//! The answer of `ranklens bisect`.

use serde::{Deserialize, Serialize};

use super::finding::{Claim, Finding, Wording};
use crate::analysis::bisection::verdicts::Verdict;
use crate::analysis::divergence::Cause;
use crate::analysis::divergence::sites::{Place, Site};
use crate::analysis::words::{capital, counted, in_a_row, percent};
use crate::model::TimeUnit;

/// So many sites or lines are named in a sentence.
const NAMED: usize = 4;

/// A site that races, or has come out differently.
pub(crate) struct Suspect {
    pub place: Place,
    pub count: u64,
    /// None for one that cannot be forced.
    pub verdict: Option<Verdict>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct AnswerSeen {
    /// What sets it apart from another.
    pub answer: String,
    /// Counted from 1.
    pub runs: Vec<usize>,
    /// A command that gives it.
    pub replay: String,
}

/// Why a race may change the answer unseen.
pub(crate) enum Blindness {
    NothingLeft,
    /// This line is masked with others, and may be no noise.
    Hidden(String),
}

/// What a search has found.
pub(crate) struct Facts {
    pub runs: usize,
    pub is_finished: bool,
    pub answers: Vec<AnswerSeen>,
    pub suspects: Vec<Suspect>,
    pub masked: Vec<String>,
    pub blindness: Option<Blindness>,
    /// How a run came out otherwise than one whose races came out alike.
    pub unrepeatable: Option<String>,
    /// The earlier of them ended with wildcard receives whose senders are unknown, and could not be forced.
    pub had_open_wildcards: bool,
    /// Where data first differs between two such runs.
    pub data: Option<Site>,
    pub caveats: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct JudgedSite {
    kind: Cause,
    #[serde(flatten)]
    pub place: Place,
    /// How many of its calls race in a run.
    pub count: u64,
    pub changes_answer: Option<bool>,
    /// If it does, two runs that show it, counted from 1.
    pub shown_by: Option<[usize; 2]>,
    /// If it does not, in how many runs it came out otherwise by chance.
    pub tries: Option<usize>,
    /// If that is not known, why.
    pub undecided: Option<&'static str>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Bisection {
    /// How many were seen.
    pub answers: usize,
    pub runs: usize,
    /// More runs would tell nothing more.
    pub is_finished: bool,
    /// No replay has failed to give its run's answer.
    pub is_repeatable: bool,
    pub headline: String,
    pub findings: Vec<Finding>,
    /// Those that change the answer, then the undecided ones.
    pub sites: Vec<JudgedSite>,
    /// What varies between full replays, and so is no part of the answer.
    pub masked: Vec<String>,
    /// Where data first differs between full replays.
    pub data: Option<Site>,
    pub replays: Vec<AnswerSeen>,
}

impl JudgedSite {
    /// What its verdict rests on.
    pub fn grounds(&self) -> String {
        let shown = self.shown_by.map(|[one, other]| format!("runs {one} and {other}"));
        let tried = self.tries.map(|tries| format!("otherwise in {}", counted(tries as u64, "run")));
        shown.or(tried).or(self.undecided.map(String::from)).unwrap_or_default()
    }

    fn of(Suspect { place, count, verdict }: Suspect, facts: &Facts) -> Self {
        let blank = Self {
            kind: Cause::Race,
            place,
            count,
            changes_answer: None,
            shown_by: None,
            tries: None,
            undecided: None,
        };
        let undecided = |why| Self { undecided: Some(why), ..blank.clone() };
        match verdict {
            Some(Verdict::Changes { runs, .. }) => {
                Self { changes_answer: Some(true), shown_by: Some(runs.map(|run| run + 1)), ..blank }
            }
            Some(Verdict::Harmless { .. }) if facts.blindness.is_some() => {
                undecided("it may change what was not compared")
            }
            Some(Verdict::Harmless { tries }) => {
                Self { changes_answer: Some(false), tries: Some(tries), ..blank }
            }
            Some(Verdict::Entangled) => undecided(ENTANGLED),
            Some(Verdict::Untried) if facts.unrepeatable.is_none() => {
                undecided("it did not come out otherwise often enough")
            }
            Some(Verdict::Untried) => undecided("a full replay does not repeat the run"),
            None => undecided("it cannot be forced"),
        }
    }
}

const ENTANGLED: &str = "it could not be moved alone";

impl Bisection {
    pub fn of(mut facts: Facts) -> Self {
        let suspects = std::mem::take(&mut facts.suspects).into_iter();
        let mut sites = Vec::from_iter(suspects.map(|suspect| JudgedSite::of(suspect, &facts)));
        sites.sort_by_key(|site| {
            [Some(true), None, Some(false)].iter().position(|&own| own == site.changes_answer)
        });
        let word = |text| Finding::of(Claim::Search(Said(text)), TimeUnit::Seconds);
        Self {
            answers: facts.answers.len(),
            runs: facts.runs,
            is_finished: facts.is_finished,
            is_repeatable: facts.unrepeatable.is_none(),
            headline: headline(&facts, &sites),
            findings: sentences(&facts, &sites).into_iter().map(word).collect(),
            sites,
            masked: facts.masked,
            data: facts.data,
            replays: facts.answers,
        }
    }
}

fn listed(items: &[String], noun: &str) -> String {
    let more = items.len().checked_sub(NAMED).filter(|&more| more > 0).map(|more| counted(more as u64, noun));
    in_a_row(items.iter().take(NAMED).cloned().chain(more))
}

fn named(sites: &[JudgedSite], is_chosen: impl Fn(&JudgedSite) -> bool) -> Vec<String> {
    sites.iter().filter(|site| is_chosen(site)).map(|site| site.place.in_words()).collect()
}

fn headline(facts: &Facts, sites: &[JudgedSite]) -> String {
    let guilty = named(sites, |site| site.changes_answer == Some(true));
    let runs = counted(facts.runs as u64, "run");
    match facts.answers.len() {
        _ if facts.had_open_wildcards => {
            "A run that ended early did not repeat, perhaps through a wildcard receive that was still open"
                .into()
        }
        _ if facts.unrepeatable.is_some() => {
            "Something other than a message race changes what the program does".into()
        }
        _ if !guilty.is_empty() => {
            format!("The answer depends on the order of {}", listed(&guilty, "other site"))
        }
        0 => format!("No answer came of {runs}"),
        1 if facts.blindness.is_some() => format!("{runs} could not show whether a race changes the answer"),
        1 if facts.masked.is_empty() => format!("The answer was the same in {runs}"),
        1 => format!("{runs} differ only in what varies even between full replays"),
        answers => format!("{runs} gave {answers} answers, and no one race could be blamed"),
    }
}

fn sentences(facts: &Facts, sites: &[JudgedSite]) -> Vec<String> {
    let blame = |site: &JudgedSite| {
        let [one, other] = site.shown_by?;
        Some(format!(
            "{} changes the answer: runs {one} and {other} differ in nothing else that does.",
            site.place.in_words()
        ))
    };
    let mut all = Vec::from_iter(sites.iter().filter_map(blame).take(NAMED));
    all.extend(
        facts
            .unrepeatable
            .as_ref()
            .map(|how| format!("With every recorded message race forced as in an earlier run, {how}.")),
    );
    all.extend(facts.blindness.as_ref().map(blind));
    all.extend(entangled(sites));
    all.extend(harmless(sites));
    all.extend(facts.data.as_ref().map(|site| other_data(site, facts)));
    all.extend(masked(&facts.masked));
    all.extend(facts.caveats.iter().map(|caveat| format!("{}.", capital(caveat))));
    if !facts.is_finished {
        let runs = counted(facts.runs as u64, "run");
        all.push(format!("The search stopped after {runs}, so it may have missed something. Go on with --resume, and more --runs."));
    }
    all
}

fn blind(blindness: &Blindness) -> String {
    match blindness {
        Blindness::NothingLeft => {
            "No line was left to compare: none was chosen, or all were masked. Check --keep and --file, or use --judge.".into()
        }
        Blindness::Hidden(line) => format!(
            "\"{line}\" is masked with lines like it, but it differs only between runs whose races do, so a race may change it. \
             Leave out the lines that vary with --ignore, and go on with --resume."
        ),
    }
}

fn entangled(sites: &[JudgedSite]) -> Option<String> {
    let places = named(sites, |site| site.undecided == Some(ENTANGLED));
    let who = if places.len() == 1 { "It" } else { "They" };
    (!places.is_empty()).then(|| {
        format!(
            "A cause lies among {}, and the races that follow from there. {who} could not be moved without moving others.",
            listed(&places, "other site")
        )
    })
}

fn harmless(sites: &[JudgedSite]) -> Option<String> {
    let tries = Vec::from_iter(sites.iter().filter_map(|site| site.tries));
    let least = *tries.iter().min()?;
    let noun = if tries.len() < sites.len() { "other race" } else { "race" };
    let (verb, each) = if tries.len() == 1 { ("does", "It") } else { ("do", "Each") };
    let chance = percent((1.0 - 0.5_f64.powi(least as i32)).min(0.99));
    Some(format!(
        "{} {verb} not change the answer. {each} came out otherwise in at least {} with no change, which would show a race \
         that changes it every second time with a chance of {chance}. A rarer effect may have been missed.",
        counted(tries.len() as u64, noun),
        counted(least as u64, "run"),
    ))
}

fn other_data(site: &Site, facts: &Facts) -> String {
    let may_matter = facts.unrepeatable.is_some() || facts.answers.len() < 2;
    let opening = if may_matter {
        "Data differs even under a full replay, so no message race causes that. It is harmless if it is only a timing"
    } else {
        "Some data, such as a timing, differs even under a full replay"
    };
    format!("{opening}. {}.", site.first)
}

fn masked(lines: &[String]) -> Option<String> {
    let quoted = Vec::from_iter(lines.iter().map(|line| format!("\"{}\"", around_first_star(line))));
    (!lines.is_empty()).then(|| {
        format!(
            "Even between full replays this varies, and so was masked: {}. If the answer is among it, something other than a message race changes it, and what a race adds cannot be seen; --tolerance or --judge may show that.",
            listed(&quoted, "other line")
        )
    })
}

/// Shortens a masked line, and keeps what it is quoted for.
fn around_first_star(line: &str) -> String {
    /// In letters.
    const CONTEXT: usize = 30;
    const LONGEST: usize = 2 * CONTEXT + 1;
    let length = line.chars().count();
    let star = line.chars().position(|letter| letter == '*').unwrap_or(0);
    let first = star.saturating_sub(CONTEXT).min(length.saturating_sub(LONGEST));
    let dots = |is_cut: bool| if is_cut { "…" } else { "" };
    let kept = String::from_iter(line.chars().skip(first).take(LONGEST));
    format!("{}{kept}{}", dots(first > 0), dots(first + LONGEST < length))
}

/// A sentence about a search. Its evidence is in the result around it.
#[derive(Clone, Debug)]
pub(super) struct Said(String);

impl Wording for Said {
    fn topic(&self) -> &'static str {
        "bisect"
    }

    fn text(&self, _: TimeUnit) -> String {
        self.0.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::around_first_star;

    #[test]
    fn a_long_masked_line_keeps_its_star() {
        let (before, after) = ("é ".repeat(40), " z".repeat(40));
        assert_eq!(around_first_star("took * s"), "took * s");
        assert_eq!(
            around_first_star(&format!("{before}*{after}")),
            format!("…{}*{}…", "é ".repeat(15), " z".repeat(15))
        );
        assert_eq!(around_first_star(&format!("{before}*")), format!("…{}*", "é ".repeat(30)));
    }
}
