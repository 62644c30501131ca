//! Samples, and the Markdown table that they end up in.

use std::time::Instant;

pub fn ms(from: Instant, to: Instant) -> f64 {
    to.saturating_duration_since(from).as_secs_f64() * 1e3
}

/// Takes samples of each subject in turn, and starts each round with another, so that drift hits all alike.
pub fn interleave<T>(
    subjects: &[T],
    rounds: usize,
    mut sample: impl FnMut(&T) -> Vec<f64>,
) -> Vec<Vec<f64>> {
    let mut samples = vec![Vec::new(); subjects.len()];
    for round in 0..rounds {
        for at in (0..subjects.len()).map(|at| (at + round) % subjects.len()) {
            samples[at].extend(sample(&subjects[at]));
        }
    }
    samples
}

pub fn head() {
    println!(
        "| Measure | Of | Median | 95th percentile | Ratio | Samples |\n|---|---|--:|--:|--:|--:|"
    );
}

/// Ratios are of the medians, to that of the first row.
pub fn rows(measure: &str, unit: &str, rows: impl IntoIterator<Item = (&'static str, Vec<f64>)>) {
    let mut base = None;
    for (name, mut samples) in rows {
        samples.sort_by(f64::total_cmp);
        let count = samples.len();
        let [median, high] = [50, 95].map(|percent| samples[(count * percent).div_ceil(100) - 1]);
        let show = |value: f64| {
            let digits = if value.fract() == 0.0 {
                0
            } else {
                usize::from(value < 100.0) + usize::from(value < 10.0)
            };
            format!("{value:.digits$} {unit}")
        };
        let (measure, high) = (
            if base.is_none() { measure } else { "" },
            (count > 1).then(|| show(high)),
        );
        let ratio = base
            .filter(|&base| base > 0.0)
            .map(|base| format!("{:.2}×", median / base));
        base.get_or_insert(median);
        let [high, ratio] = [high, ratio].map(Option::unwrap_or_default);
        println!(
            "| {measure} | {name} | {} | {high} | {ratio} | {count} |",
            show(median)
        );
    }
}
