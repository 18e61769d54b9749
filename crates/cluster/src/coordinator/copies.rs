//! Second copies of the parts that one worker, or one machine, alone has.

use super::placement::Catalogue;
use crate::protocol::SetPlan;

/// Who keeps the copy for these holders, given each role's machine, unless the loss of none of those could lose it.
///
/// Where there is one machine it is the next role on the ring. Otherwise it is as far into the next machine's roles as
/// the holder is into its own, so that the copies are spread.
fn keeper(holders: &[usize], hosts: &[usize]) -> Option<usize> {
    let (first, workers) = (*holders.first()?, hosts.len());
    if holders.iter().any(|&holder| hosts[holder] != hosts[first]) {
        return None;
    }
    let ring = (1..workers).map(|step| (first + step) % workers);
    let mut elsewhere = ring.clone().filter(|&role| hosts[role] != hosts[first]).cycle();
    elsewhere.nth(first - hosts[first]).or_else(|| ring.clone().next().filter(|_| holders.len() == 1))
}

impl Catalogue {
    /// Adds the making of copies to each role's plan.
    pub fn plan_copies(&self, hosts: &[usize], plans: &mut [SetPlan]) {
        for part in self.parts.iter().filter(|part| part.rows > 0) {
            let roles: Vec<_> = part.holders.iter().map(|(role, _)| *role).collect();
            if let (Some(keeper), Some((key, size))) = (keeper(&roles, hosts), &part.label) {
                let (holder, position) = part.holders[0];
                plans[holder].copies_out.push((keeper, position, part.rows));
                plans[keeper].copies_in.push((holder, key.clone(), *size));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_goes_to_the_next_role_on_another_machine_if_there_is_one() {
        let keepers = |hosts: &[usize]| (0..hosts.len()).map(|role| keeper(&[role], hosts)).collect::<Vec<_>>();
        assert_eq!(keepers(&[0]), [None]);
        assert_eq!(keepers(&[0, 0, 0]), [1, 2, 0].map(Some));
        assert_eq!(keepers(&[0, 0, 2, 2, 4]), [2, 3, 4, 0, 0].map(Some));
        assert_eq!(
            [keeper(&[0, 1], &[0, 0, 0]), keeper(&[0, 1], &[0, 0, 2]), keeper(&[1, 2], &[0, 0, 2])],
            [None, Some(2), None]
        );
    }
}
