//! The points that predictions share with the true instances of one scene.

use surefoot_data::segment::{Class, NO_INSTANCE, PointLabels, Role};

/// A scene's true instances, without their void points.
pub(super) struct Truths<'a> {
    /// The class of each instance.
    pub classes: &'a [u16],
    /// The points of each instance. It is zero for one that is all void.
    pub sizes: Vec<usize>,
    /// The instance of each point, or [`NO_INSTANCE`] for a void one.
    owners: Vec<u32>,
    /// Zero for every instance between two calls of `compare`.
    shared: Vec<usize>,
}

/// How one prediction lies on the truth.
pub(super) struct Comparison {
    pub size: usize,
    pub void: usize,
    /// With the instances of the prediction's class.
    pub overlaps: Vec<Overlap>,
}

pub(super) struct Overlap {
    pub truth: usize,
    pub shared: usize,
    pub iou: f64,
}

impl<'a> Truths<'a> {
    pub fn new(labels: &'a PointLabels, classes: &[Class]) -> Self {
        let counts = |class: &u16| classes.get(usize::from(*class)).is_some_and(|class| class.role != Role::Background);
        let mut sizes = vec![0; labels.instance_classes.len()];
        let owner = |(&instance, class): (&u32, &u16)| {
            if !counts(class) || !labels.instance_classes.get(instance as usize).is_some_and(counts) {
                return NO_INSTANCE;
            }
            sizes[instance as usize] += 1;
            instance
        };
        let owners = labels.instances.iter().zip(&labels.classes).map(owner).collect();
        Self { classes: &labels.instance_classes, shared: vec![0; sizes.len()], sizes, owners }
    }

    /// The place, class and size of each instance that has at least `min_points`, and at least one.
    pub fn of_at_least(&self, min_points: usize) -> impl Iterator<Item = (usize, usize, usize)> {
        let large = self.sizes.iter().enumerate().filter(move |(_, size)| **size >= min_points.max(1));
        large.map(|(truth, size)| (truth, usize::from(self.classes[truth]), *size))
    }

    /// Takes time for the prediction's `rows` only, however many instances there are.
    pub fn compare(&mut self, class: u16, rows: impl Iterator<Item = u32>) -> Comparison {
        let (mut size, mut void, mut touched) = (0, 0, Vec::new());
        for owner in rows.map(|row| self.owners[row as usize]) {
            size += 1;
            match self.shared.get_mut(owner as usize) {
                None => void += 1,
                Some(shared) => {
                    touched.extend((*shared == 0).then_some(owner as usize));
                    *shared += 1;
                }
            }
        }
        let overlap = |truth: usize| {
            let shared = std::mem::take(&mut self.shared[truth]);
            let iou = shared as f64 / (size + self.sizes[truth] - shared) as f64;
            (self.classes[truth] == class).then_some(Overlap { truth, shared, iou })
        };
        Comparison { size, void, overlaps: touched.into_iter().filter_map(overlap).collect() }
    }
}
