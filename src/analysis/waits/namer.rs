//! Threads and their activities, as results name them.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::Subject;
use super::activities::Activity;
use super::report::{Where, Who};
use crate::analysis::frames::{FURTHEST_CALLER, NamedTree, located};
use crate::analysis::words::shorten;
use crate::model::{COMPUTATION, Catalog, ContainerId, ContainerPaths, PathId, bare};

pub(super) struct Namer<'a> {
    subject: &'a Subject<'a>,
    catalog: &'a Catalog,
    named: &'a Arc<NamedTree>,
    paths: ContainerPaths<'a>,
    /// A course is named after its rank.
    owners: Vec<ContainerId>,
    /// For activities that would read alike, the callers that tell them apart, the nearest first.
    callers: HashMap<Activity, Vec<PathId>>,
}

impl<'a> Namer<'a> {
    /// `shown` has each activity once.
    pub fn new(
        subject: &'a Subject,
        named: &'a Arc<NamedTree>,
        shown: impl Iterator<Item = Activity>,
    ) -> Self {
        let (tree, catalog) = (subject.tree, &subject.narrowed.whole().catalog);
        let (paths, owners) = (ContainerPaths::new(catalog), catalog.owners());
        let mut namer = Self { subject, catalog, named, paths, owners, callers: HashMap::default() };
        let shown = shown.map(|activity| (activity, activity.path()));
        let mut alike = Vec::from_iter(shown.into_group_map_by(|own| namer.place(own.0)).into_values());
        for _ in 0..FURTHEST_CALLER {
            for group in std::mem::take(&mut alike).into_iter().filter(|group| group.len() > 1) {
                let called = group.into_iter().filter(|&(_, path)| path != PathId::ROOT);
                let callers = called.map(|(activity, path)| (activity, tree[path].caller));
                let parts = callers.into_group_map_by(|&(_, path)| (tree[path].name, tree[path].location));
                for &(activity, caller) in parts.values().flatten() {
                    if parts.len() > 1 && caller != PathId::ROOT {
                        namer.callers.entry(activity).or_default().push(caller);
                    }
                }
                alike.extend(parts.into_values());
            }
        }
        namer
    }

    pub fn container(&self, thread: u32) -> ContainerId {
        self.subject.callers[thread as usize].container
    }

    pub fn who(&self, thread: u32) -> Who {
        let (own, is_course) = (self.container(thread), self.subject.callers[thread as usize].is_course);
        Who {
            container: self.paths.of(if is_course { self.owners[own.index()] } else { own }),
            rank: self.catalog[own].rank,
        }
    }

    pub fn place(&self, activity: Activity) -> String {
        let (tree, names) = (self.subject.tree, &self.catalog.names);
        let name = |path: PathId| shorten(bare(&names.text(tree[path].name))).into_owned();
        let position = |&path: &PathId| tree[path].location.brief(names).unwrap_or_else(|| name(path));
        let call = || {
            let frame = &tree[activity.path()];
            // Without a source line, its caller says where it is.
            let caller = (frame.location.line == 0 && frame.caller != PathId::ROOT)
                .then(|| name(frame.caller) + " > ");
            let via = self.callers.get(&activity).map(|callers| callers.iter().map(position).join(", "));
            let via = via.map(|callers| format!(" via {callers}"));
            caller.unwrap_or_default() + &shorten(bare(&located(frame, names))) + &via.unwrap_or_default()
        };
        match (activity.path(), activity.is_gap()) {
            (PathId::ROOT, _) => format!("{COMPUTATION} at the end"),
            (_, true) => format!("{COMPUTATION} before {}", call()),
            (_, false) => call(),
        }
    }

    pub fn at(&self, activity: Activity) -> Where {
        Where { place: self.place(activity), frames: self.named.frames(activity.path()) }
    }
}
