//! The ensemble of randomised matching pursuits, which explains a target by a few columns at a time.

use foldhash::HashMap;
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;
use smallvec::SmallVec;

use super::Solver;

const ROUNDS: usize = 15;
const CANDIDATES: usize = 3;
/// A column that is no more like the residual has nothing to add. Drawn again for that, it would lose its weight.
const ROUNDING: f64 = 1e-12;
/// A residual whose sum is within this of 0 ends a pursuit.
const EXPLAINED: f64 = 1e-8;
/// Smaller ones count as 0.
const LEAST_GRADIENT: f64 = 1e-12;
const LEAST_WEIGHT: f64 = 1e-14;
const LEAST_SINGULAR_VALUE: f64 = 1e-13;
const TRIALS_PER_JOB: usize = 2500;

type Columns = SmallVec<[usize; ROUNDS]>;

/// What follows from having drawn a set of columns. Trials mostly meet the same few sets.
struct Fit {
    columns: Columns,
    weights: Vec<f64>,
    /// The columns most like the residual, and how alike. Empty if the pursuit is over.
    candidates: SmallVec<[(usize, f64); CANDIDATES]>,
    /// The fit that each candidate leads to, once known.
    next: [Option<usize>; CANDIDATES],
}

struct Pursuit<'a> {
    matrix: &'a DMatrix<f64>,
    target: &'a DVector<f64>,
    solver: Solver,
    fits: Vec<Fit>,
    known: HashMap<Columns, usize>,
}

/// Lawson and Hanson's method, on the normal equations.
fn non_negative(gram: &DMatrix<f64>, pull: &DVector<f64>) -> Vec<f64> {
    let (mut weights, mut active, mut barred) = (DVector::zeros(pull.len()), Vec::new(), Vec::new());
    for _ in 0..3 * pull.len() {
        let gradient = pull - gram * &weights;
        let free = (0..pull.len()).filter(|column| {
            gradient[*column] > LEAST_GRADIENT && !active.contains(column) && !barred.contains(column)
        });
        let Some(best) = free.max_by(|&a, &b| gradient[a].total_cmp(&gradient[b])) else { break };
        active.push(best);
        while !active.is_empty() {
            let Some(factors) = gram.select_rows(&active).select_columns(&active).cholesky() else {
                barred.extend(active.pop());
                break;
            };
            let solution = factors.solve(&pull.select_rows(&active));
            let negative = active.iter().zip(&solution).filter(|(_, new)| **new <= 0.0);
            let step =
                negative.map(|(&column, new)| weights[column] / (weights[column] - new)).fold(1.0, f64::min);
            active
                .iter()
                .zip(&solution)
                .for_each(|(&column, new)| weights[column] += step * (new - weights[column]));
            if step >= 1.0 {
                break;
            }
            active.retain(|&column| weights[column] > LEAST_WEIGHT);
        }
    }
    weights.data.into()
}

impl Pursuit<'_> {
    fn fit(&mut self, columns: Columns) -> usize {
        if let Some(&known) = self.known.get(&columns) {
            return known;
        }
        let chosen = self.matrix.select_columns(&columns[..]);
        let weights = match self.solver {
            _ if columns.is_empty() => Vec::new(),
            Solver::Nnls => non_negative(&chosen.tr_mul(&chosen), &chosen.tr_mul(self.target)),
            Solver::Lstsq => chosen
                .clone()
                .svd(true, true)
                .solve(self.target, LEAST_SINGULAR_VALUE)
                .map_or(vec![0.0; columns.len()], |weights| weights.data.into()),
        };
        let residual = self.target - chosen * DVector::from_column_slice(&weights);
        let mut likeness =
            Vec::from_iter(self.matrix.tr_mul(&residual).iter().map(|likeness| likeness.abs()).enumerate());
        if likeness.len() > CANDIDATES {
            likeness.select_nth_unstable_by(CANDIDATES, |a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
        }
        let goes_on = columns.is_empty() || residual.sum().abs() > EXPLAINED;
        let candidates = likeness
            .into_iter()
            .take(CANDIDATES)
            .filter(|candidate| goes_on && candidate.1 > ROUNDING)
            .collect();
        self.known.insert(columns.clone(), self.fits.len());
        self.fits.push(Fit { columns, weights, candidates, next: [None; CANDIDATES] });
        self.fits.len() - 1
    }

    fn trial(&mut self, random: &mut fastrand::Rng, sums: &mut DVector<f64>) {
        let (mut at, mut drawn) = (self.fit(Columns::new()), Columns::new());
        while drawn.len() < ROUNDS && !self.fits[at].candidates.is_empty() {
            let Fit { candidates, columns, next, .. } = &self.fits[at];
            let mut lot = random.f64() * candidates.iter().map(|candidate| candidate.1).sum::<f64>();
            let is_drawn = |candidate: &(usize, f64)| {
                lot -= candidate.1;
                lot <= 0.0
            };
            let choice = candidates.iter().position(is_drawn).unwrap_or(0);
            let (column, mut columns, known) = (candidates[choice].0, columns.clone(), next[choice]);
            drawn.push(column);
            let following = known.unwrap_or_else(|| {
                if let Err(place) = columns.binary_search(&column) {
                    columns.insert(place, column);
                }
                self.fit(columns)
            });
            (self.fits[at].next[choice], at) = (Some(following), following);
        }
        // In DASHING, a column that is drawn again keeps the weight of its last copy. Least squares
        // shares a weight among the copies, and the non-negative solver gives it to the first.
        for (&column, weight) in self.fits[at].columns.iter().zip(&self.fits[at].weights) {
            let copies = drawn.iter().filter(|&&other| other == column).count();
            sums[column] +=
                if self.solver == Solver::Nnls && copies > 1 { 0.0 } else { weight / copies as f64 };
        }
    }
}

/// The mean weight of each column.
pub(super) fn mean_weights(
    matrix: &DMatrix<f64>,
    target: &DVector<f64>,
    solver: Solver,
    trials: usize,
    seed: u64,
) -> DVector<f64> {
    let job = |first: usize| {
        let mut pursuit = Pursuit { matrix, target, solver, fits: Vec::new(), known: HashMap::default() };
        let (mut random, mut sums) =
            (fastrand::Rng::with_seed(seed.rotate_left(32) ^ first as u64), DVector::zeros(matrix.ncols()));
        (first..trials.min(first + TRIALS_PER_JOB)).for_each(|_| pursuit.trial(&mut random, &mut sums));
        sums
    };
    let sums: Vec<DVector<f64>> = (0..trials).into_par_iter().step_by(TRIALS_PER_JOB).map(job).collect();
    sums.into_iter().fold(DVector::zeros(matrix.ncols()), |sum, part| sum + part) / trials as f64
}
