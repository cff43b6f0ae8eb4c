use std::iter::{once, repeat_n};

use super::*;
use crate::server::Settings;

fn sizer(version: &str) -> Sizer {
    Sizer::new(&Settings::new(version.parse().unwrap()), false, false)
}

#[test]
fn a_list_is_packed_again_only_at_half_of_a_node() {
    let sizer = sizer("7.2");
    let (mut list, element) = (List::new(&sizer), ListElement::new(&[b'x'; 100], &sizer));
    // Each takes 103 bytes, so 79 fill a node, and 39 half of one.
    list.push(End::Right, repeat_n(element, 79), &sizer);
    assert_eq!(list.value(&sizer).measurement(), Some((Encoding::Listpack, 8192)));
    list.push(End::Right, once(element), &sizer);
    assert_eq!(list.value(&sizer).measurement(), Some((Encoding::Quicklist, 3 * 40 + 8192 + 112)));
    list.pop(End::Right, 40, &sizer);
    assert_eq!(list.value(&sizer).measurement(), Some((Encoding::Quicklist, 2 * 40 + 5120)));
    list.pop(End::Left, 1, &sizer);
    assert_eq!(list.value(&sizer).measurement(), Some((Encoding::Listpack, 4096)));
}

#[test]
fn it_holds_what_a_vector_does_and_its_totals_equal_a_recount() {
    for sizer in ["6.2", "7.2", "8.8"].map(sizer) {
        let all = [1, 70, 900, 901, 2000, 9000].map(|it| ListElement::new(&vec![b'x'; it], &sizer));
        let (mut list, mut plain) = (List::new(&sizer), Vec::new());
        for step in 0..2000u32 {
            let [action, a, b, side, ..] =
                xxh3_64(&step.to_le_bytes()).to_le_bytes().map(usize::from);
            let (element, other, end) = (all[a % 6], all[b % 6], [End::Left, End::Right][side % 2]);
            let found = plain.iter().position(|&it| it == other);
            match action % 8 {
                0..3 => {
                    list.push(end, once(element), &sizer);
                    plain.insert(side % 2 * plain.len(), element);
                }
                3..5 => {
                    list.insert(other, end, element, &sizer);
                    found.inspect(|at| plain.insert(at + side % 2, element));
                }
                5 => {
                    list.set(b as i64, element, &sizer);
                    plain.get_mut(b).into_iter().for_each(|it| *it = element);
                }
                6 => {
                    list.remove(other, End::Left, 1, &sizer);
                    found.inspect(|&at| _ = plain.remove(at));
                }
                _ => {
                    list.trim(a % 3..b + 20, &sizer);
                    plain = plain.into_iter().take(b + 20).skip(a % 3).collect();
                }
            }
            assert!(list.nodes.iter().flat_map(|node| &node.elements).eq(&plain), "{step}");
            let recount = |node: &ListNode| ListNode::of(node.elements.clone()).memory(&sizer);
            assert_eq!(
                (list.len, list.memory),
                (plain.len(), list.nodes.iter().map(recount).sum())
            );
        }
    }
}
