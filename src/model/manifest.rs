//! What a converted run says beside its rows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Catalog, Place, ProblemKind, Problems, RecordingFacts, Run, Setup, Tables, TimeUnit, label};

#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub format_version: u32,
    pub source_format: String,
    pub origin: i64,
    /// All that folders without `time_unit` say of it.
    pub has_logical_time: bool,
    pub time_unit: Option<TimeUnit>,
    /// Kind, count, place, cause and action.
    pub problems: Vec<(String, u64, String, String, String)>,
    pub recording: Option<RecordingFacts>,
    pub database: Option<StoredDatabase>,
    /// None in a folder that lacks the tables of sampling.
    pub setup: Option<Setup>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredDatabase {
    pub collections: BTreeMap<String, u64>,
    pub facts: BTreeMap<String, String>,
    /// Name, count, exclusive and inclusive time.
    pub functions: Vec<(String, u64, f64, f64)>,
}

impl Manifest {
    pub const FILE: &str = "ranklens.json";
    pub const VERSION: u32 = 2;

    /// Whether its folder has one of today's tables.
    pub fn has_table(&self, table: &str) -> bool {
        match table {
            "polls" | "operations" | "communicators" => self.format_version >= 2,
            "samples" | "stacks" | "stretches" | "counts" | "phases" => self.setup.is_some(),
            _ => true,
        }
    }

    pub fn of(run: &Run) -> Self {
        let database = run.database.as_ref().map(|database| StoredDatabase {
            collections: database.collections.clone(),
            facts: database.facts.clone(),
            functions: database
                .functions
                .iter()
                .map(|own| (run.catalog.names.text(own.name).into(), own.count, own.exclusive, own.inclusive))
                .collect(),
        });
        Self {
            format_version: Self::VERSION,
            source_format: run.format.into(),
            origin: run.origin,
            has_logical_time: run.time_unit().is_logical(),
            time_unit: Some(run.time_unit()),
            problems: run
                .problems()
                .into_iter()
                .map(|own| (own.kind.into(), own.count, own.place, own.cause, own.action.into()))
                .collect(),
            recording: run.recording.clone(),
            database,
            setup: Some(run.catalog.setup.clone()),
        }
    }

    /// The run without its rows, and without its database.
    pub fn into_outline(self, format: &'static str, mut catalog: Catalog) -> Run {
        catalog.time_unit = match self.time_unit {
            Some(unit) => unit,
            None if self.has_logical_time => TimeUnit::Logical,
            None => TimeUnit::guess(&catalog),
        };
        catalog.setup = self.setup.unwrap_or_default();
        let mut problems = Problems::default();
        for (name, count, place, cause, action) in self.problems {
            let kind = ProblemKind { name: label(&name), action: label(&action) };
            problems.note_many(&kind, count, Place::File(place, None), || cause);
        }
        Run {
            origin: self.origin,
            // Tables that were made of tables may have begun as Paje.
            is_unit_open: ["paje", "parquet"].contains(&self.source_format.as_str()),
            recording: self.recording,
            ..Run::new(format, catalog, Tables::default(), problems)
        }
    }
}
