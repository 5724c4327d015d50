//! Hardware counters of a program's regions at several scales, and the resources that they measure.

use std::collections::BTreeMap;

use super::Problems;

#[derive(Clone, Debug)]
pub(crate) struct CounterTable {
    /// The number of processes of each configuration.
    pub procs: Vec<f64>,
    pub regions: Vec<Region>,
    pub problems: Problems,
}

impl CounterTable {
    /// The series that every region has.
    pub const RUNTIME: &str = "Runtime";
}

/// Each series has a value for each configuration.
#[derive(Clone, Debug)]
pub(crate) struct Region {
    pub name: String,
    pub runtime: Vec<f64>,
    pub counters: Vec<(String, Vec<f64>)>,
    /// The counters whose shares of its loss are known, and so need no fit.
    pub known_shares: BTreeMap<String, f64>,
    /// The share of its loss that the others can explain.
    pub open_share: f64,
    /// By the name of a series, its value for each configuration and process. Empty if the input has only means.
    pub per_process: BTreeMap<String, Vec<Vec<f64>>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Architecture {
    /// Each with whether its counters are shared, and so divided by the number of processes.
    pub resources: Vec<(String, bool)>,
    /// Parts of counters' names in lower case, with their resources. The last that fits decides.
    pub rules: Vec<(String, Vec<String>)>,
    /// A counter that no rule fits joins each resource whose name is part of its own.
    pub falls_back_on_names: bool,
}

const BUILT_IN: [(&str, &str); 11] = [
    ("INSTRUCTIONS", "papi_tot_i papi_int_ins papi_ful_ instructions inst_retired uops_"),
    ("CYCLES", "papi_tot_cyc papi_ref_cyc cycles cpu_clk"),
    (
        "FP",
        "papi_fp papi_sp_ papi_dp_ papi_vec_ papi_fma papi_fml papi_fad papi_fdv papi_fsq fp_arith fp_assist arith:",
    ),
    ("BRANCH", "papi_br papi_btac branch br_inst br_misp baclears"),
    (
        "MEMORY",
        "papi_ld_ papi_sr_ papi_lst_ papi_mem_ papi_prf_ mem_ mem- node- offcore page-faults uncore_imc",
    ),
    ("L1", "papi_l1_ l1d l1- :l1_ .l1_"),
    ("L2", "l2_"),
    ("L3", "l3_ llc- longest_lat_cache cache-misses cache-references"),
    ("COHERENCE", "papi_ca_ xsnp hitm lock_"),
    ("TLB", "tlb page_walker"),
    ("STALLS", "papi_res_stl papi_stl_ stall idq icache"),
];

impl Default for Architecture {
    /// For PAPI's presets and the common names of perf.
    fn default() -> Self {
        let rules = BUILT_IN.iter().flat_map(|(resource, parts)| {
            parts.split(' ').map(|part| (part.into(), vec![(*resource).into()]))
        });
        Self {
            resources: BUILT_IN.map(|(name, _)| (name.into(), false)).into(),
            rules: rules.collect(),
            falls_back_on_names: false,
        }
    }
}

impl Architecture {
    /// The indices of a counter's resources.
    pub fn resources_of(&self, counter: &str) -> Vec<usize> {
        let counter = counter.to_lowercase();
        let rule = self.rules.iter().rfind(|(part, _)| counter.contains(part));
        let belongs = |resource: &str| match rule {
            Some((_, named)) => named.iter().any(|name| name.eq_ignore_ascii_case(resource)),
            None => self.falls_back_on_names && counter.contains(&resource.to_lowercase()),
        };
        (0..self.resources.len()).filter(|&index| belongs(&self.resources[index].0)).collect()
    }
}
