mod dimp;
mod golden;
mod masks;
mod video;

use super::memory::Memory;

#[test]
fn a_full_memory_replaces_its_oldest_sample_and_protects_the_first() {
    let mut memory = Memory::protecting(2, 5);
    let slots: Vec<usize> = (0..200).map(|_| memory.insert(0.1)).collect();
    assert!(slots.chunks_exact(3).all(|slots| slots == [2, 3, 4]), "{slots:?}");
    assert_eq!(memory.weights()[..2], [0.125; 2]);
    assert!(memory.weights().iter().all(|weight| (0.1..0.4).contains(weight)), "{memory:?}");

    let mut memory = Memory::new(2, 3);
    assert!((0..100).any(|_| memory.insert(0.1) == 0));
}
