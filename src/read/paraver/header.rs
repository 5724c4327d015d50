//! The first line of a trace, which gives its length and its threads, and the names of its nodes in the `.row` file.

use itertools::Itertools;

use crate::model::{Catalog, ContainerId};

pub(super) const MARK: &str = "#Paraver";
// A few digits must not ask for much memory.
const MOST_THREADS_IN_TASK: usize = 4096;
const MOST_THREADS: usize = 1 << 20;

pub(super) struct Header {
    pub ticks_per_second: f64,
    pub end: u64,
    /// For each application and each of its tasks, the index of its first thread and their number.
    tasks: Vec<Vec<(usize, usize)>>,
    pub threads: Vec<Thread>,
}

#[derive(Clone, Copy)]
pub(super) struct Thread {
    pub container: ContainerId,
    /// Both from 1.
    pub application: u64,
    pub task: u64,
}

/// The names of one level of a `.row` file.
fn names<'a>(rows: &'a str, level: &str) -> Vec<&'a str> {
    let lines = rows.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
    let level_of = |line: &'a str| {
        line.split_whitespace()
            .next_tuple()
            .filter(|(first, _): &(&str, &str)| first.eq_ignore_ascii_case("LEVEL"))
            .map(|own| own.1)
    };
    let own =
        lines.skip_while(|line| level_of(line).is_none_or(|own| !own.eq_ignore_ascii_case(level))).skip(1);
    own.take_while(|line| level_of(line).is_none()).collect()
}

#[derive(Clone, Copy)]
struct Task {
    threads: usize,
    /// From 1, or 0 if it is not told.
    node: usize,
}

/// The tasks of each application.
fn applications(text: &str) -> Option<Vec<Vec<Task>>> {
    let lists = text.split('(').skip(1).map(|rest| rest.split_once(')').map(|(list, _)| list));
    let task = |pair: &str| {
        let (threads, node) = pair.split_once(':')?;
        Some(Task { threads: threads.trim().parse().ok()?, node: node.trim().parse().ok()? })
    };
    lists.map(|list| list?.split(',').map(task).collect()).collect()
}

impl Header {
    /// Adds the containers. A line is `#Paraver (date):length_unit:nodes(processors):applications:tasks(threads:node,…)`.
    pub fn parse(line: &str, rows: &str, catalog: &mut Catalog) -> Result<Self, &'static str> {
        const DAMAGED: &str = "its first line is no header of Paraver";
        if line.contains('\r') {
            return Err("its lines must end in LF or CRLF, not in CR alone");
        }
        let (length, _nodes, _count, rest) =
            line.split_once("):").and_then(|(_, rest)| rest.splitn(4, ':').next_tuple()).ok_or(DAMAGED)?;
        let (end, unit) = length.split_once('_').unwrap_or((length, "us"));
        let ticks_per_second = match unit {
            "ns" => 1e9,
            "us" => 1e6,
            "ms" => 1e3,
            _ => return Err("its unit of time is not ns, us or ms"),
        };
        let end: u64 = end.parse().or(Err(DAMAGED))?;
        let applications = applications(rest).filter(|all| !all.is_empty()).ok_or(DAMAGED)?;
        let teams = applications.iter().flatten().map(|task| task.threads);
        if teams.clone().any(|threads| threads > MOST_THREADS_IN_TASK) || teams.sum::<usize>() > MOST_THREADS
        {
            return Err("it has over 4,096 threads in a task, or over 1,048,576 in all");
        }
        let hosts = names(rows, "NODE");
        let mut header = Self { ticks_per_second, end, tasks: Vec::new(), threads: Vec::new() };
        for (application, tasks) in (1..).zip(&applications) {
            let parent = match applications.len() {
                1 => ContainerId::ROOT,
                _ => catalog.add_typed_child(
                    ContainerId::ROOT,
                    "Application",
                    &format!("application-{application}"),
                ),
            };
            header.add_application(application, tasks, parent, &hosts, catalog);
        }
        Ok(header)
    }

    fn add_application(
        &mut self,
        application: u64,
        tasks: &[Task],
        parent: ContainerId,
        hosts: &[&str],
        catalog: &mut Catalog,
    ) {
        let mut places = Vec::new();
        for (rank, &Task { threads, node }) in (0..).zip(tasks) {
            let process = catalog.add_typed_child(parent, "Task", &format!("rank-{rank}"));
            let name_of_host =
                |index: usize| hosts.get(index).map_or_else(|| format!("node-{node}"), |&name| name.into());
            let host = node.checked_sub(1).map(name_of_host);
            catalog[process].rank = Some(rank);
            catalog[process].host = host.map(|name| catalog.names.intern(name.as_bytes()));
            places.push((self.threads.len(), threads));
            for thread in 0..threads as u32 {
                // As in a recording, a rank holds its first thread's rows itself.
                let container = if thread == 0 {
                    process
                } else {
                    catalog.add_typed_child(process, "Thread", &format!("thread-{thread}"))
                };
                catalog[container].thread = Some(thread);
                self.threads.push(Thread { container, application, task: u64::from(rank) + 1 });
            }
        }
        self.tasks.push(places);
    }

    /// An index of the threads. All three count from 1.
    pub fn thread(&self, application: u64, task: u64, thread: u64) -> Option<usize> {
        let index = |number: u64| usize::try_from(number).ok()?.checked_sub(1);
        let &(first, count) = self.tasks.get(index(application)?)?.get(index(task)?)?;
        index(thread).filter(|&own| own < count).map(|own| first + own)
    }

    pub fn ranks(&self, application: u64) -> usize {
        self.tasks[application as usize - 1].len()
    }

    pub fn seconds(&self, ticks: u64) -> f64 {
        ticks as f64 / self.ticks_per_second
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_are_not_taken_for_a_part_of_the_header() {
        let line = "#Paraver (01/02/2020 at 10:00):9:1(1):1:1(1:1)\r1:1:1:1:1:0:9:1";
        assert!(
            Header::parse(line, "", &mut Catalog::default()).is_err_and(|cause| cause.contains("CR alone"))
        );
    }
}
