//! The search, on programs that are only a function from the outcomes of their sites to an answer.

use fastrand::Rng;

use super::verdicts::{Verdict, verdicts};
use super::{Outcomes, Sites, Trial, Trials, next_aim};

const SITES: usize = 16;
const BUDGET: usize = 100;

fn search(
    seed: u64,
    budget: usize,
    settle: impl FnMut(&mut [u64; SITES], &mut Rng) -> usize,
) -> Vec<Verdict> {
    search_among(SITES, seed, budget, settle)
}

/// `settle` may overrule what was forced, and gives the answer. Each site has six ways to come out.
fn search_among(
    sites: usize,
    seed: u64,
    budget: usize,
    mut settle: impl FnMut(&mut [u64; SITES], &mut Rng) -> usize,
) -> Vec<Verdict> {
    let (mut random, mut made) = (Rng::with_seed(seed), Vec::<([u64; SITES], Outcomes)>::new());
    let mut trials = Trials { open: (0..sites).collect(), has_predicted_race: true, ..Trials::default() };
    while let Some(aim) = next_aim(&trials, false).filter(|_| made.len() < budget) {
        let mut ways = std::array::from_fn(|site| {
            aim.source_of(site).map_or_else(|| random.u64(..6), |run| made[run].0[site])
        });
        let answer = Some(settle(&mut ways, &mut random));
        let lanes = ways[..sites].iter().enumerate().map(|(site, &way)| ((site, 0, 0), vec![way])).collect();
        let outcomes = Outcomes { lanes, is_cut: false };
        let conflicts = made.iter().map(|(_, earlier)| earlier.conflicts(&outcomes)).collect();
        trials.all.push(Trial {
            aim,
            has_departed: false,
            near: Sites::new(),
            answer,
            is_cut: false,
            conflicts,
        });
        made.push((ways, outcomes));
    }
    verdicts(&trials, made.len() < budget).into_values().collect()
}

fn blamed(verdicts: &[Verdict]) -> Sites {
    (0..verdicts.len()).filter(|&site| matches!(verdicts[site], Verdict::Changes { .. })).collect()
}

fn cleared(verdicts: &[Verdict]) -> Sites {
    (0..SITES).filter(|&site| matches!(verdicts[site], Verdict::Harmless { .. })).collect()
}

#[test]
fn one_site_or_two_are_found_within_thirty_runs() {
    let mut right = 0;
    for seed in 0..300 {
        let mut random = Rng::with_seed(seed);
        let [one, other] = [random.usize(..SITES), random.usize(..SITES)];
        let found = search(seed + 1000, 30, |ways, _| match seed % 3 {
            0 => usize::from(ways[one] < 3 && ways[other] < 3),
            1 => (ways[one] + 6 * ways[other]) as usize,
            _ => usize::from(ways[one] < 3) + 2 * usize::from(ways[other] < 3),
        });
        let guilty = Sites::from([one, other]);
        assert!(blamed(&found).is_subset(&guilty), "{seed}: {found:?}");
        right += usize::from(blamed(&found) == guilty && cleared(&found).len() == SITES - guilty.len());
    }
    assert!(right >= 285, "{right}");
}

#[test]
fn an_answer_that_varies_by_itself_blames_nothing() {
    for (sites, seed) in itertools::iproduct!([1, 2, SITES], 0..300) {
        let found = search_among(sites, seed, BUDGET, |_, random| usize::from(random.u8(..) < 100));
        assert_eq!(blamed(&found), Sites::new(), "{sites} sites, {seed}");
    }
}

#[test]
fn a_search_among_guilty_sites_alone_ends() {
    for seed in 0..100 {
        let found = search_among(2, seed, 30, |ways, _| (ways[0] + 6 * ways[1]) as usize);
        assert_eq!(blamed(&found), Sites::from([0, 1]), "{seed}: {found:?}");
    }
}

#[test]
fn a_site_whose_followers_are_harmless_is_blamed_alone() {
    for seed in 0..100 {
        let found = search(seed, BUDGET, |ways, _| {
            (ways[9], ways[2]) = (ways[5], ways[5]);
            usize::from(ways[5] < 3)
        });
        assert_eq!(blamed(&found), Sites::from([5]), "{seed}: {found:?}");
    }
}

#[test]
fn a_harmless_site_that_upsets_a_guilty_one_is_not_blamed() {
    for seed in 0..100 {
        let found = search(seed, BUDGET, |ways, random| {
            if ways[9] % 2 != ways[5] % 2 {
                ways[9] = 2 * random.u64(..3) + ways[5] % 2;
            }
            (ways[9] / 2) as usize
        });
        assert!(
            blamed(&found).is_subset(&Sites::from([9])) && !cleared(&found).contains(&9),
            "{seed}: {found:?}"
        );
    }
}
