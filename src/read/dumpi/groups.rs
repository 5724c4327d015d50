//! Ordered sets of the world's ranks. Ranks that derive a group in the same way share it.

use std::ops::Index;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::layouts::Making;

pub(super) type Members = IndexSet<u32, RandomState>;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct GroupId(usize);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Recipe {
    pub making: Making,
    pub group: GroupId,
    pub other: Option<GroupId>,
    pub numbers: Vec<i32>,
}

pub(super) struct Groups {
    members: Vec<Members>,
    derived: HashMap<Recipe, Option<GroupId>>,
    /// How many more members may be looked at. A few bytes can derive a group as large as the world.
    budget: usize,
}

impl Index<GroupId> for Groups {
    type Output = Members;

    #[inline]
    fn index(&self, id: GroupId) -> &Members {
        &self.members[id.0]
    }
}

impl Groups {
    pub fn new(steps: usize) -> Self {
        const LEAST_BUDGET: usize = 1 << 23;
        const BUDGET_PER_STEP: usize = 16;
        Self {
            members: Vec::new(),
            derived: HashMap::default(),
            budget: LEAST_BUDGET + BUDGET_PER_STEP * steps,
        }
    }

    pub fn add(&mut self, members: impl IntoIterator<Item = u32>) -> GroupId {
        self.members.push(members.into_iter().collect());
        GroupId(self.members.len() - 1)
    }

    /// The rank of the world that has this rank in a group.
    #[inline]
    pub fn world_rank(&self, group: GroupId, rank: i64) -> Option<u32> {
        self[group].get_index(usize::try_from(rank).ok()?).copied()
    }

    pub fn derive(&mut self, recipe: Recipe) -> Option<GroupId> {
        if let Some(&known) = self.derived.get(&recipe) {
            return known;
        }
        let cost = self[recipe.group].len() + recipe.other.map_or(0, |other| self[other].len());
        self.budget = self.budget.checked_sub(cost)?;
        let group = self.members_by(&recipe).map(|members| self.add(members));
        self.derived.insert(recipe, group);
        group
    }

    fn members_by(&self, recipe: &Recipe) -> Option<Members> {
        let (own, other) = (&self[recipe.group], recipe.other.map(|other| &self[other]));
        Some(match recipe.making {
            Making::Union => own | other?,
            Making::Intersection => own & other?,
            Making::Difference => own - other?,
            Making::Include { by_ranges } => self.chosen(recipe, by_ranges)?,
            Making::Exclude { by_ranges } => own - &self.chosen(recipe, by_ranges)?,
            _ => return None,
        })
    }

    /// None if a rank lies outside the group, or is named twice.
    fn chosen(&self, Recipe { group, numbers, .. }: &Recipe, by_ranges: bool) -> Option<Members> {
        let mut members = Members::default();
        let mut choose = |rank| members.insert(self.world_rank(*group, rank)?).then_some(());
        if by_ranges {
            for range in numbers.as_chunks::<4>().0 {
                let [_length, first, last, stride] = range.map(i64::from);
                (0..=(last - first).checked_div(stride)?)
                    .try_for_each(|step| choose(first + step * stride))?;
            }
        } else {
            numbers.iter().try_for_each(|&rank| choose(rank.into()))?;
        }
        Some(members)
    }
}
