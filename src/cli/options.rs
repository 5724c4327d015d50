//! The flags of the options that the layers below take as plain data.

use std::path::PathBuf;

use clap::builder::PossibleValue;
use clap::{ArgMatches, Args, Command, FromArgMatches, Id, ValueEnum};

use crate::analysis::anomalies::selection::{Bins, Selection};
use crate::analysis::anomalies::{Detector, Settings};
use crate::analysis::counters::{Fitting, Solver};
use crate::analysis::cut::Cut;
use crate::analysis::divergence::meta_score::{Distance, Score};
use crate::analysis::divergence::{Method, RankMatching};
use crate::analysis::phase::Crop;
use crate::analysis::ranks::Ranks;
use crate::convert::{Conversion, Format};
use crate::model::TimeUnit;

/// Makes an enum the value of a flag. Each variant has its spelling and its help.
macro_rules! values {
    ($plain:ident { $($variant:ident = $name:literal: $help:literal,)+ }) => {
        impl ValueEnum for $plain {
            fn value_variants<'a>() -> &'a [Self] {
                &[$(Self::$variant),+]
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                Some(match self {
                    $(Self::$variant => PossibleValue::new($name).help($help),)+
                })
            }
        }
    };
}

/// Lets a command flatten a plain struct, through a twin that declares a flag for each of its fields.
macro_rules! flags {
    ($plain:ident from $twin:ident: $($field:ident),+) => {
        impl FromArgMatches for $plain {
            fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
                let $twin { $($field),+ } = $twin::from_arg_matches(matches)?;
                Ok(Self { $($field),+ })
            }

            fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
                let Self { $($field),+ } = self.clone();
                let mut twin = $twin { $($field),+ };
                twin.update_from_arg_matches(matches)?;
                *self = Self { $($field: twin.$field),+ };
                Ok(())
            }
        }

        impl Args for $plain {
            fn group_id() -> Option<Id> {
                $twin::group_id()
            }

            fn augment_args(command: Command) -> Command {
                $twin::augment_args(command)
            }

            fn augment_args_for_update(command: Command) -> Command {
                $twin::augment_args_for_update(command)
            }
        }
    };
}

values!(TimeUnit {
    Seconds = "s": "Seconds",
    Milliseconds = "ms": "Milliseconds",
    Microseconds = "us": "Microseconds",
    Nanoseconds = "ns": "Nanoseconds",
    Logical = "logical": "Ticks, which order events and measure nothing",
});

values!(Detector {
    Robust = "robust": "Calls much slower than is usual on their call path",
    Sstd = "sstd": "Chimbuko's distance from the mean, in standard deviations",
    Hbos = "hbos": "Chimbuko's histogram-based outlier score",
    Copod = "copod": "Chimbuko's copula-based outlier score",
});

#[derive(Args)]
#[command(about = None, long_about = None, next_help_heading = "Detection")]
#[group(id = "Settings")]
struct SettingsFlags {
    /// How to tell anomalies in a trace
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    detector: Detector,
    /// sstd: flag calls beyond this many standard deviations
    #[arg(long, value_name = "K", default_value_t = Settings::default().sigma)]
    sigma: f64,
    /// hbos, copod: flag scores beyond this share of the range of scores
    #[arg(long, value_name = "SHARE", default_value_t = Settings::default().score_threshold)]
    score_threshold: f64,
    /// hbos: the number of bins
    #[arg(long, value_name = "N", default_value_t = Settings::default().max_bins)]
    max_bins: usize,
    /// hbos, copod: let the threshold fall again in later steps
    #[arg(long = "no-global-threshold", action = clap::ArgAction::SetFalse)]
    global_threshold: bool,
    /// sstd, hbos, copod: learn and judge in steps of this length
    #[arg(long, value_name = "TIME", default_value_t = Settings::default().step)]
    step: f64,
    /// sstd, hbos, copod: judge inclusive time, not exclusive time
    #[arg(long)]
    inclusive: bool,
}

flags!(Settings from SettingsFlags: detector, sigma, score_threshold, max_bins, global_threshold, step, inclusive);

values!(Bins {
    Tenths = "tenths": "Tenths of the largest severity",
    Decades = "decades": "Powers of ten of time",
});

#[derive(Args)]
#[command(about = None, long_about = None, next_help_heading = "Selection")]
#[group(id = "Selection")]
struct SelectionFlags {
    /// Only the function of this name, or else those whose names contain it
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Only the call path with this id, such as CS1
    #[arg(long, value_name = "ID")]
    path: Option<String>,
    /// Only these ranks, such as 0,4-7
    #[arg(long, value_name = "RANKS")]
    rank: Option<Ranks>,
    /// Only calls that end at TIME or later
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    start: Option<f64>,
    /// Only calls that start at TIME or earlier
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    end: Option<f64>,
    /// Only calls with at least this much exclusive time
    #[arg(long, value_name = "TIME")]
    min_severity: Option<f64>,
    /// How to put severities into bins
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    bins: Bins,
}

flags!(Selection from SelectionFlags: function, path, rank, start, end, min_severity, bins);

values!(Method {
    Peers = "peers": "One to one, by early events and then by peers",
    MetaScore = "meta-score": "The meta-process graph heuristic",
});

values!(Score {
    Successors = "successors": "ln(Poly(level) + the scores of the successors), as in the author's code",
    Predecessors = "predecessors": "ln Poly(reverse level) + the scores of the predecessors, as the paper prints it",
});

values!(Distance {
    Euclidean = "euclidean": "The length of their difference",
    Cosine = "cosine": "One minus the cosine of their angle",
});

#[derive(Args)]
#[command(about = None, long_about = None, next_help_heading = "Matching ranks")]
#[group(id = "RankMatching")]
struct RankMatchingFlags {
    /// Match the ranks by their behaviour, not by their numbers
    #[arg(long)]
    match_ranks: bool,
    /// How to match them
    #[arg(long, value_enum, ignore_case = true, default_value_t, requires = "match_ranks")]
    method: Method,
    /// meta-score: the form of the score
    #[arg(long, value_enum, ignore_case = true, default_value_t, requires = "match_ranks")]
    score: Score,
    /// meta-score: the distance between ranks
    #[arg(long, value_enum, ignore_case = true, default_value_t, requires = "match_ranks")]
    distance: Distance,
    /// Leave out the data of this FILE:LINE or function, such as a timing; may be repeated
    #[arg(long, value_name = "SITE", help_heading = "Data")]
    ignore: Vec<String>,
}

flags!(RankMatching from RankMatchingFlags: match_ranks, method, score, distance, ignore);

values!(Solver {
    Nnls = "nnls": "Non-negative least squares: a counter can only add to the loss",
    Lstsq = "lstsq": "Plain least squares",
});

pub(super) const USUAL_TRIALS: u32 = 2500;
pub(super) const USUAL_SEED: u64 = 1;

#[derive(Args)]
#[command(about = None, long_about = None)]
#[group(id = "Fitting")]
struct FittingFlags {
    /// How counters are fitted to the loss
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    solver: Solver,
    /// The number of randomised pursuits
    #[arg(long, value_name = "N", default_value_t = USUAL_TRIALS, value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    trials: u32,
    /// Their seed
    #[arg(long, value_name = "N", default_value_t = USUAL_SEED)]
    seed: u64,
    /// Whether each counter is first scaled to run from 0 to 1.
    #[arg(skip = true)]
    rescale: bool,
}

flags!(Fitting from FittingFlags: solver, trials, seed, rescale);

#[derive(Args)]
#[command(about = None, long_about = None, next_help_heading = "Cutting")]
#[group(id = "Cut")]
struct CutFlags {
    /// Only what ends at TIME or later; states and variables are clipped
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    start: Option<f64>,
    /// Only what starts at TIME or earlier
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    end: Option<f64>,
    /// Only these ranks, such as 0,4-7, and the messages among them
    #[arg(long, value_name = "RANKS")]
    rank: Option<Ranks>,
    /// Only states of the type of this name; may be repeated
    #[arg(long = "type", value_name = "NAME")]
    types: Vec<String>,
}

flags!(Cut from CutFlags: start, end, rank, types);

#[derive(Args)]
#[command(about = None, long_about = None)]
#[group(id = "Crop")]
struct CropFlags {
    /// Ask only about the time from TIME on, as `summary` prints times
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    start: Option<f64>,
    /// Ask only about the time up to TIME
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    end: Option<f64>,
    /// Ask only about these ranks, such as 0,4-7; causes are still found on all
    #[arg(long, value_name = "RANKS")]
    rank: Option<Ranks>,
}

flags!(Crop from CropFlags: start, end, rank);

values!(Format {
    Parquet = "parquet": "A folder of typed tables, which is itself a run",
    Csv = "csv": "A folder of the same tables as text",
    Paje = "paje": "For pj_dump and ViTE",
    Chrome = "chrome": "For Perfetto",
    Graphml = "graphml": "An event graph, for ANACIN-X",
    Folded = "folded": "Stacks with their microseconds, for flame graph tools",
});

#[derive(Args)]
#[command(about = None, long_about = None)]
#[group(id = "Conversion")]
struct ConversionFlags {
    /// The format to write
    #[arg(long = "to", value_enum, ignore_case = true)]
    format: Format,
    /// The file or folder to write; - is standard output
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// Replace it if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    cut: Cut,
}

flags!(Conversion from ConversionFlags: format, output, force, cut);
