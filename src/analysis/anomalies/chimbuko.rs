//! Chimbuko's three detectors, each the model of one function. A step's values are added to
//! the model first, and then judged by it.

use super::histogram::{Binning, Distribution, Histogram, moments};
use super::{Detector, Settings};

/// Gives a value's score, and whether it is an anomaly.
pub(super) type Judge<'a> = Box<dyn Fn(f64) -> (f64, bool) + Sync + 'a>;

pub(super) struct Model<'a> {
    settings: &'a Settings,
    count: f64,
    mean: f64,
    squares: f64,
    histogram: Option<Histogram>,
    threshold: f64,
}

fn surprise(probability: f64) -> f64 {
    -(probability + 78.88e-32).log2()
}

impl<'a> Model<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self {
            settings,
            count: 0.0,
            mean: 0.0,
            squares: 0.0,
            histogram: None,
            threshold: 1.000_01_f64.log2(),
        }
    }

    /// Learns a step's values, of which there is at least one. Returns the usual value and a
    /// judge, unless there are too few values so far.
    pub fn step(&mut self, values: &[f64]) -> Option<(f64, Judge<'_>)> {
        let binning = match self.settings.detector {
            Detector::Hbos => Binning::Count(self.settings.max_bins),
            Detector::Copod => Binning::Scott,
            Detector::Sstd | Detector::Robust => return self.sstd(values),
        };
        let fresh = Histogram::of(values, binning);
        let histogram =
            self.histogram.take().map_or_else(|| fresh.clone(), |known| known.merged(&fresh, binning));
        let usual = histogram.median();
        self.histogram = Some(histogram.clone());
        Some((
            usual,
            if matches!(binning, Binning::Scott) { self.copod(histogram) } else { self.hbos(histogram) },
        ))
    }

    fn sstd(&mut self, values: &[f64]) -> Option<(f64, Judge<'_>)> {
        let [count, mean, variance, _] = moments(values.iter().map(|&value| (value, 1.0)));
        let (total, shift) = (self.count + count, mean - self.mean);
        self.squares += variance * count + shift * shift * self.count * count / total;
        (self.count, self.mean) = (total, self.mean + shift * count / total);
        let (deviation, mean, sigma) =
            ((self.squares / (total - 1.0)).sqrt(), self.mean, self.settings.sigma);
        let unit = if deviation == 0.0 { 1e-10 } else { deviation };
        let judge = move |value: f64| ((value - mean).abs() / unit, (value - mean).abs() > sigma * unit);
        (total >= 2.0).then(|| (mean, Box::new(judge) as Judge))
    }

    fn threshold(&mut self, scores: impl Iterator<Item = f64>) -> f64 {
        let (low, high) =
            scores.fold((f64::MAX, f64::MIN), |(low, high), score| (low.min(score), high.max(score)));
        let threshold = low + self.settings.score_threshold * (high - low);
        self.threshold =
            if self.settings.global_threshold { threshold.max(self.threshold) } else { threshold };
        self.threshold
    }

    fn hbos(&mut self, histogram: Histogram) -> Judge<'_> {
        let (total, unseen) = (histogram.counts.iter().sum::<f64>(), surprise(0.0));
        let score = |&count: &f64| if count > 0.0 { surprise(count / total) } else { unseen };
        let scores: Vec<f64> = histogram.counts.iter().map(score).collect();
        let threshold = self.threshold(scores.iter().copied().filter(|&score| score < unseen));
        Box::new(move |value| {
            let score = histogram.bin(value).map_or(unseen, |bin| scores[bin]);
            (score, score >= threshold)
        })
    }

    fn copod(&mut self, histogram: Histogram) -> Judge<'_> {
        let [total, _, second, third] = moments(histogram.midpoints());
        let skewness = total / (total - 1.0) * third / second.powf(1.5);
        let sign = |number: f64| f64::from(number > 0.0) - f64::from(number < 0.0);
        let (left_weight, right_weight) = (-sign(skewness - 1.0), sign(skewness + 1.0));
        let (rising, falling) =
            (Distribution::new(histogram.clone()), Distribution::new(histogram.mirrored()));
        let score = move |value: f64| {
            let (left, right) = (surprise(rising.tail(value)), surprise(falling.tail(-value)));
            left.midpoint(right).max(left_weight * left + right_weight * right)
        };
        let threshold = self.threshold(histogram.midpoints().map(|(middle, _)| score(middle)));
        Box::new(move |value| {
            let score = score(value);
            (score, score >= threshold)
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn judged(model: &mut Model, values: &[f64]) -> Vec<(f64, bool)> {
        let judge = model.step(values).map(|(_, judge)| judge);
        values.iter().map(|&value| judge.as_ref().map_or((-1.0, false), |judge| judge(value))).collect()
    }

    #[test]
    fn one_spike_gets_the_scores_of_chimbuko() {
        let values = [10.0, 11.0, 12.0, 10.0, 11.0, 12.0, 10.0, 11.0, 12.0, 100.0];
        let cases = [
            (Detector::Sstd, 2.844_853, false),
            (Detector::Hbos, 10_f64.log2(), true),
            (Detector::Copod, 10_f64.log2() - 1e-6, true),
        ];
        for (detector, score, is_anomaly) in cases {
            let verdicts = judged(&mut Model::new(&Settings { detector, ..Settings::default() }), &values);
            assert!((verdicts[9].0 - score).abs() < 1e-6 && verdicts[9].1 == is_anomaly, "{:?}", verdicts[9]);
            assert!(verdicts[..9].iter().all(|verdict| !verdict.1));
        }
    }

    #[test]
    #[ignore = "needs the corpus"]
    fn corpus_golden_cases_hold() {
        let text = std::fs::read("../shared/corpus/chimbuko/detector_golden.json").unwrap();
        let cases: Vec<Value> = serde_json::from_slice(&text).unwrap();
        assert_eq!(cases.len(), 35);
        let numbers = |list: &Value| serde_json::from_value::<Vec<f64>>(list.clone()).unwrap();
        for case in &cases {
            let (name, given) = (&case["name"], &case["params"]);
            let settings = Settings {
                detector: serde_json::from_value(given["algorithm"].clone()).unwrap(),
                sigma: given["sstd_sigma"].as_f64().unwrap(),
                score_threshold: given["hbos_thres"].as_f64().unwrap(),
                max_bins: given["hbos_max_bins"].as_u64().unwrap() as usize,
                global_threshold: given["glob_thres"] == true,
                ..Settings::default()
            };
            let mut model = Model::new(&settings);
            for step in case["steps"].as_array().unwrap() {
                let verdicts = judged(&mut model, &numbers(&step["values"]));
                if let Some(histogram) = &model.histogram {
                    assert_eq!(
                        histogram.counts,
                        numbers(&step["model_after"]["histogram"]["Bin Counts"]),
                        "{name}"
                    );
                }
                for (ours, theirs) in verdicts.iter().zip(numbers(&step["scores"])) {
                    assert!((ours.0 - theirs).abs() < 1e-6, "{name}: {} for {theirs}", ours.0);
                }
                let flagged = (0..verdicts.len()).filter(|&at| verdicts[at].1).map(|at| at as f64);
                assert_eq!(Vec::from_iter(flagged), numbers(&step["outlier_indices"]), "{name}");
            }
        }
    }
}
