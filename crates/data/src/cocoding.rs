//! Giving a group of features one code for each combination of their bins.

use lodgepole_kernels::Buffer;

use crate::Codes;
use crate::plan::{MOST_CODES, Pairing};

/// A feature's position among those planned, and its bin for each code.
type Member = (usize, Vec<u8>);

/// One or more features in one column of bytes.
pub(crate) struct Joint {
    pub codes: Codes,
    pub members: Vec<Member>,
}

/// Co-codes these features in turn. Where the whole table has more combinations than its sample let on, those that
/// do not fit start another group.
pub(crate) fn join(members: Vec<(usize, Codes)>) -> Vec<Joint> {
    let rows = members.first().map_or(0, |(_, codes)| codes.rows());
    let [mut bins, mut joined] = [(); 2].map(|()| Buffer::<u8>::zeroed(rows));
    let mut groups: Vec<(Buffer<u8>, Vec<Member>)> = Vec::new();
    let mut pairing = Pairing::default();
    for (member, codes) in members {
        codes.decode(0, &mut bins);
        match groups.iter_mut().find(|(codes, _)| pairing.join(codes, &bins, MOST_CODES, &mut joined)) {
            Some((codes, members)) => {
                for (_, bins) in members.iter_mut() {
                    *bins = pairing.pairs.iter().map(|&[code, _]| bins[usize::from(code)]).collect();
                }
                members.push((member, pairing.pairs.iter().map(|&[_, bin]| bin).collect()));
                std::mem::swap(codes, &mut joined);
            }
            None => {
                let identity = (0..=u8::MAX).take(codes.count()).collect();
                groups.push((std::mem::replace(&mut bins, Buffer::zeroed(rows)), vec![(member, identity)]));
            }
        }
    }
    let joint = |(codes, members): (Buffer<u8>, Vec<Member>)| Joint {
        codes: Codes::dense(bytes::Bytes::from_owner(codes), 8, rows, members[0].1.len()),
        members,
    };
    groups.into_iter().map(joint).collect()
}
