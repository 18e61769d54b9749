//! Who talks to whom: a tree of bounded fan-out whose roles are numbered in preorder, and the ring through them.
//!
//! A subtree is a range of roles, so everything follows from three numbers and nobody holds a table.

use std::ops::Range;

/// Numbers that describe no tree, or no role in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum TopologyError {
    #[error("the fan-out must be at least 1")]
    FanOut,
    #[error("there is no role {role} among {count}: roles count from 0")]
    Role { role: usize, count: usize },
}

/// One role's place in the tree and the ring.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    fan_out: usize,
    count: usize,
    subtree: Range<usize>,
    parent: Option<usize>,
}

impl Node {
    /// Finds a role by walking down from the root.
    pub fn new(fan_out: usize, count: usize, role: usize) -> Result<Self, TopologyError> {
        if fan_out == 0 {
            return Err(TopologyError::FanOut);
        }
        let absent = TopologyError::Role { role, count };
        Self::path(fan_out, count, role).last().filter(|_| role < count).ok_or(absent)
    }

    fn path(fan_out: usize, count: usize, role: usize) -> impl Iterator<Item = Self> {
        let root = Self { fan_out, count, subtree: 0..count, parent: None };
        std::iter::successors(Some(root), move |node| node.children().find(|child| child.subtree.contains(&role)))
    }

    /// This node's number.
    pub fn role(&self) -> usize {
        self.subtree.start
    }

    /// This role and all below it.
    pub fn subtree(&self) -> Range<usize> {
        self.subtree.clone()
    }

    /// The role above, which the root lacks.
    pub fn parent(&self) -> Option<usize> {
        self.parent
    }

    /// The descendants are cut into chunks whose sizes differ by at most one, larger first, and each has a child
    /// at its head.
    pub fn children(&self) -> impl Iterator<Item = Self> + use<> {
        let (fan_out, count, role, below) =
            (self.fan_out, self.count, self.role(), self.subtree.len().saturating_sub(1));
        let chunks = fan_out.min(below);
        let start = move |chunk: usize| role + 1 + chunk * (below / chunks) + chunk.min(below % chunks);
        (0..chunks).map(move |at| Self { fan_out, count, subtree: start(at)..start(at + 1), parent: Some(role) })
    }

    /// The nodes above, from the root down.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        let role = self.role();
        Self::path(self.fan_out, self.count, role).take_while(move |node| node.role() != role)
    }

    /// The most links between this node and a leaf below it. The first child's subtree is never the smaller.
    pub fn height(&self) -> usize {
        std::iter::successors(self.children().next(), |node| node.children().next()).count()
    }

    /// The next role on the ring, which is the first child if there is one.
    pub fn next(&self) -> usize {
        (self.role() + 1) % self.count
    }

    /// The role before on the ring.
    pub fn previous(&self) -> usize {
        self.role().checked_sub(1).unwrap_or(self.count - 1)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Visits a subtree in preorder, and returns its height.
    fn walk(node: &Node, visited: &mut usize) -> usize {
        assert_eq!(node.role(), *visited);
        *visited += 1;
        let height = node.children().map(|child| 1 + walk(&child, visited)).max().unwrap_or(0);
        assert_eq!((*visited, height), (node.subtree().end, node.height()));
        height
    }

    #[test]
    fn a_walk_meets_every_role_in_order() {
        for (fan_out, count, height) in [(1, 1, 0), (1, 300, 299), (2, 7, 2), (2, 8, 3), (4, 1_000_000, 10)] {
            assert_eq!(walk(&Node::new(fan_out, count, 0).unwrap(), &mut 0), height);
        }
        assert_eq!(Node::new(1, 1_000_000, 999_999).unwrap().ancestors().count(), 999_999);
    }

    #[test]
    fn numbers_that_make_no_tree_are_refused() {
        assert_eq!(Node::new(0, 3, 0), Err(TopologyError::FanOut));
        assert_eq!(Node::new(2, 0, 0), Err(TopologyError::Role { role: 0, count: 0 }));
        assert_eq!(Node::new(2, 3, 3), Err(TopologyError::Role { role: 3, count: 3 }));
    }

    proptest! {
        #[test]
        fn every_role_agrees_with_its_neighbours(
            (fan_out, count) in prop_oneof![(1..2usize, 1..2000usize), (2..40usize, 1..=1_000_000usize)],
            role: prop::sample::Index,
        ) {
            let find = |role| Node::new(fan_out, count, role).unwrap();
            let node = find(role.index(count));
            let sizes: Vec<_> = node.children().map(|child| child.subtree().len()).collect();
            prop_assert_eq!(sizes.len(), fan_out.min(node.subtree().len() - 1));
            prop_assert_eq!(sizes.iter().sum::<usize>() + 1, node.subtree().len());
            prop_assert!(sizes.is_sorted_by(|a, b| a >= b) && sizes.iter().all(|size| size + 1 >= sizes[0]));
            prop_assert!(node.children().all(|child| child == find(child.role())));
            prop_assert!(node.children().take(1).all(|child| child.role() == node.next()));
            prop_assert_eq!(node.ancestors().last().map(|parent| parent.role()), node.parent());
            prop_assert!(node.ancestors().count() + node.height() <= find(0).height());
            prop_assert_eq!(find(node.next()).previous(), node.role());
        }
    }
}
