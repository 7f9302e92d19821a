//! Which objects are there, one by one?

use crate::heap::scan::piece::Piece;
use crate::heap::threads::in_order;
use crate::heap::{Census, Heap, Object};

/// How many objects `prepare` gets at once.
pub(super) const RUN: usize = 4096;

impl Heap {
    /// Streams the objects of the classes in `census`, in address order.
    ///
    /// `prepare` gets each run of objects on some thread. `consume` gets the results in order.
    pub fn objects<T: Send, E>(
        &self,
        census: &Census,
        prepare: impl Fn(&[Object]) -> T + Sync,
        mut consume: impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        let (wanted, pass) = (census.ids(), self.pass());
        let prepare_runs = |piece: &Piece| {
            let (mut objects, mut results) = (Vec::new(), Vec::new());
            pass.objects(piece, |hit| {
                objects.extend(wanted.contains(hit.class as usize).then(|| self.object(hit)));
                if objects.len() == RUN {
                    results.push(prepare(&objects));
                    objects.clear();
                }
            });
            results.extend((!objects.is_empty()).then(|| prepare(&objects)));
            results
        };
        in_order(&pass.pieces, prepare_runs, |results| {
            results.into_iter().try_for_each(&mut consume)
        })
    }
}
