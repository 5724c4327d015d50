//! DASHING's comparison of two regions: how alike their counters of one resource scale.

use indexmap::IndexMap;
use nalgebra::{DMatrix, DVector};
use serde::Serialize;

use super::{RegionScaling, matrix};

const MOST_ITERATIONS: usize = 10_000;
/// Smaller ones count as 0.
const LEAST_SPREAD: f64 = 1e-10;
const LEAST_ANGLE: f64 = 1e-6;

/// Two regions.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Compatibility {
    pub regions: [String; 2],
    /// For each resource: 1 if they are alike, and less without bound; null if they share no counter.
    pub scores: IndexMap<String, Option<f64>>,
    /// The mean of their importances.
    pub importance: IndexMap<String, Option<f64>>,
}

/// The right singular vectors, as rows, each with the sign that makes the largest entry of its left one positive.
fn directions(matrix: &DMatrix<f64>) -> Option<DMatrix<f64>> {
    let parts = matrix.clone().try_svd(true, true, f64::EPSILON, MOST_ITERATIONS)?;
    let (left, mut right) = (parts.u?, parts.v_t?);
    for (mut row, column) in right.row_iter_mut().zip(left.column_iter()) {
        row *= column[column.iamax()].signum();
    }
    Some(right)
}

fn divergence(a: &DVector<f64>, b: &DVector<f64>) -> f64 {
    let (gap, own, other) = (a.mean() - b.mean(), spread(a), spread(b));
    if own.min(other) < LEAST_SPREAD {
        return gap.abs() + (own - other).abs();
    }
    ((own * own + gap * gap) / (other * other) + (other * other + gap * gap) / (own * own) - 2.0) / 4.0
}

fn spread(values: &DVector<f64>) -> f64 {
    values.add_scalar(-values.mean()).norm() / (values.len() as f64).sqrt()
}

fn score(a: &DMatrix<f64>, b: &DMatrix<f64>) -> Option<f64> {
    let (own, other) = (directions(a)?, directions(b)?);
    let cosines =
        (&own * other.transpose()).try_svd(false, false, f64::EPSILON, MOST_ITERATIONS)?.singular_values;
    let term = |(index, cosine): (usize, &f64)| {
        let angle = Some(cosine.min(1.0).acos())
            .filter(|&angle| angle > LEAST_ANGLE)
            .unwrap_or_else(|| (a.row(index) - b.row(index)).norm_squared());
        angle * divergence(&(a * own.row(index).transpose()), &(b * other.row(index).transpose()))
    };
    Some(1.0 - cosines.iter().enumerate().map(term).sum::<f64>() / cosines.len() as f64)
}

pub(crate) fn compare_regions(regions: [&RegionScaling; 2]) -> Compatibility {
    let of_resource = |resource: &String| {
        let own = regions[0].counters.iter().filter(|counter| counter.resources.contains(resource));
        let (a, b): (Vec<_>, Vec<_>) = own
            .filter_map(|own| {
                Some((
                    own,
                    regions[1].counters.iter().find(|other| other.name.eq_ignore_ascii_case(&own.name))?,
                ))
            })
            .unzip();
        let [a, b] = [a, b].map(|counters| matrix(regions[0].runtime.len(), counters.into_iter(), true));
        (resource.clone(), (a.ncols() > 0).then(|| score(&a, &b)).flatten())
    };
    let mean = |(resource, own): (&String, &Option<f64>)| {
        (
            resource.clone(),
            own.zip(regions[1].importance.get(resource).copied().flatten()).map(|(a, b)| a.midpoint(b)),
        )
    };
    Compatibility {
        regions: regions.map(|region| region.name.clone()),
        scores: regions[0].importance.keys().map(of_resource).collect(),
        importance: regions[0].importance.iter().map(mean).collect(),
    }
}
