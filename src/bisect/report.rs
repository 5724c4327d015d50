//! Gathers what a search has found.

use std::collections::BTreeMap;
use std::fs;

use itertools::Itertools;

use super::Search;
use super::evidence::Evidence;
use crate::analysis::bisection::Aim;
use crate::analysis::bisection::answers::{Contrast, Outcome};
use crate::analysis::bisection::verdicts::{Verdict, verdicts};
use crate::analysis::divergence::Cause;
use crate::analysis::divergence::sites::{Place, Site};
use crate::analysis::words::counted;
use crate::error::Result;
use crate::findings::bisection::{AnswerSeen, Bisection, Blindness, Facts, Suspect};
use crate::findings::divergence::diff;
use crate::read::recording::course::RankCourse;

impl Search<'_> {
    /// The first runs with each answer.
    fn firsts(&self) -> Vec<usize> {
        self.evidence.trials.all.iter().filter_map(|trial| trial.answer).unique().collect()
    }

    /// What a run was for.
    pub(super) fn aim_in_words(&self, run: usize) -> String {
        let sites = |count: usize| counted(count as u64, "site");
        match &self.evidence.trials.all[run].aim {
            Aim::Shake => "all free".into(),
            Aim::Replay { of } => format!("all as in run {}", of + 1),
            Aim::Cross { base, donor, taken } => {
                format!("{} as in run {}, the others as in run {}", sites(taken.len()), donor + 1, base + 1)
            }
            Aim::Explore { base, held } => {
                format!("{} as in run {}, the others free", sites(held.len()), base + 1)
            }
        }
    }

    pub(super) fn progress(&self, run: usize) -> String {
        let answer = self.evidence.trials.all[run].answer;
        let number = self.firsts().iter().position(|&first| Some(first) == answer);
        let answer = number.map_or("no answer".into(), |number| format!("answer {}", number + 1));
        format!("run {}, {}: {answer}", run + 1, self.aim_in_words(run))
    }

    /// What sets a run's answer apart from another's.
    fn describe(&self, run: usize, other: Option<usize>) -> String {
        let (mask, answers) = (&self.evidence.mask, &self.evidence.answers);
        let Some(answer) = &answers[run] else { return "no answer".into() };
        let other = other.and_then(|other| answers[other].as_ref()).map(|other| mask.apply(other));
        let contrast =
            other.and_then(|other| mask.apply(answer).contrast(&other, self.request.criteria.tolerance));
        match (answer.outcome, contrast) {
            (_, Some(Contrast::Lines([Some(line), _]))) => line,
            (_, Some(Contrast::Lines([None, lacking]))) => {
                format!("without: {}", lacking.unwrap_or_default())
            }
            (_, Some(Contrast::Order { first, .. })) => format!("first: {first}"),
            (Outcome::Status(status), _) => format!("exit status {status}"),
            (Outcome::Crash, _) => "a crash".into(),
            (Outcome::TimeOut, _) => "a hang or a time-out".into(),
            (Outcome::Judged { is_good }, _) => format!("judged {}", if is_good { "good" } else { "bad" }),
        }
    }

    /// Two answers may differ from the first alike, so the later is then set against the earlier.
    fn descriptions(&self, firsts: &[usize]) -> Vec<String> {
        let mut all = Vec::<String>::new();
        for &first in firsts {
            let plain = self.describe(first, firsts.iter().copied().find(|&other| other != first));
            all.push(match all.iter().position(|earlier| *earlier == plain) {
                Some(earlier) => format!("{plain}; {}", self.describe(first, Some(firsts[earlier]))),
                None => plain,
            });
        }
        all
    }

    fn replay_command(&self, run: usize) -> String {
        let folder = self.journal.folder_of(run);
        let start = ["ranklens".into(), "replay".into(), folder.to_string_lossy(), "--".into()];
        let words = Vec::from_iter(
            start.into_iter().chain(self.request.command.iter().map(|word| word.to_string_lossy())),
        );
        let input = fs::read_link("/proc/self/fd/0").ok().filter(|input| input.is_file());
        let quoted = |word: &str| shlex::try_quote(word).expect("a word has no NUL").into_owned();
        let redirection = input.map(|input| format!(" < {}", quoted(&input.to_string_lossy())));
        words.iter().map(|word| quoted(word)).join(" ") + &redirection.unwrap_or_default()
    }

    fn answers(&self) -> Vec<AnswerSeen> {
        let (firsts, trials) = (self.firsts(), &self.evidence.trials.all);
        let seen = |(first, answer)| AnswerSeen {
            answer,
            runs: trials.iter().positions(|trial| trial.answer == Some(first)).map(|run| run + 1).collect(),
            replay: self.replay_command(first),
        };
        firsts.iter().copied().zip(self.descriptions(&firsts)).map(seen).collect()
    }

    fn suspects(&self) -> Vec<Suspect> {
        let mut verdicts: BTreeMap<usize, Verdict> = verdicts(&self.evidence.trials, self.is_finished());
        let mut all = Vec::new();
        for (place, &count) in &self.predicted {
            let verdict = self.evidence.places.get_index_of(place).and_then(|site| verdicts.remove(&site));
            all.push(Suspect { place: place.clone(), count, verdict });
        }
        verdicts.retain(|_, verdict| matches!(verdict, Verdict::Changes { .. } | Verdict::Entangled));
        let further = |(site, verdict)| Suspect {
            place: Place::clone(&self.evidence.places[site]),
            count: self.evidence.count(site),
            verdict: Some(verdict),
        };
        all.extend(verdicts.into_iter().map(further));
        all
    }

    pub(super) fn differences(&self, [one, other]: [usize; 2]) -> Result<Vec<Site>> {
        Ok(diff(&[&self.read(one)?, &self.read(other)?], &Default::default())?.sites)
    }

    /// Where data first differs between two runs whose races came out alike.
    fn other_data(&self, runs: [usize; 2]) -> Result<Option<Site>> {
        Ok(self.differences(runs)?.into_iter().find(|site| site.kind == Cause::Data))
    }

    /// Why an answer that stays the same may prove nothing.
    fn blindness(&self) -> Option<Blindness> {
        let (Evidence { mask, answers, trials, .. }, criteria) = (&self.evidence, &self.request.criteria);
        let is_chosen = !criteria.files.is_empty() || !criteria.keep.is_empty();
        if is_chosen && answers.iter().flatten().all(|answer| mask.apply(answer).is_blank()) {
            return Some(Blindness::NothingLeft);
        }
        mask.hidden_line(answers, &Vec::from_iter(trials.twins())).map(Blindness::Hidden)
    }

    pub fn report(&self) -> Result<Bisection> {
        let (trials, entries) = (&self.evidence.trials, self.journal.entries());
        let unrepeatable = trials.unrepeatable();
        let replays = trials.all.iter().enumerate().filter_map(|(run, trial)| match trial.aim {
            Aim::Replay { of } => Some([of, run]),
            _ => None,
        });
        let latest_twins = trials.twins().last();
        let mut pairs = unrepeatable.into_iter().chain(replays.take(1)).chain(latest_twins).unique();
        let data = pairs.find_map(|pair| self.other_data(pair).transpose()).transpose()?;
        let why_not = |[one, other]: [usize; 2]| {
            entries[other].failure.clone().unwrap_or_else(|| {
                let [first, second] = [self.describe(one, Some(other)), self.describe(other, Some(one))];
                format!("run {} gave \"{first}\", and run {} \"{second}\"", one + 1, other + 1)
            })
        };
        let had_open_wildcards = |[run, _]: [usize; 2]| {
            self.course(run).map(|course| course.ranks.iter().any(RankCourse::has_unanswered_wildcard))
        };
        Ok(Bisection::of(Facts {
            had_open_wildcards: unrepeatable.map(had_open_wildcards).transpose()?.unwrap_or(false),
            runs: entries.len(),
            is_finished: self.is_finished(),
            answers: self.answers(),
            suspects: self.suspects(),
            masked: self.evidence.mask.in_words(),
            unrepeatable: unrepeatable.map(why_not),
            blindness: self.blindness(),
            caveats: self.caveats.clone(),
            data,
        }))
    }
}
