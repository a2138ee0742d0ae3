use std::collections::HashSet;
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::Arc;

use crate::Ref;
use crate::slab::QUARANTINE;

struct Apple(Arc<()>);
object!(Apple, b"APPL");

struct Pear;
object!(Pear, b"PEAR");

#[test]
fn only_a_live_handle_of_the_right_type_is_found() {
    let (apple, pear) = (Ref::new(Apple(Arc::default())), Ref::new(Pear));
    assert_eq!(Ref::from_handle(apple.handle()), Some(apple.clone()));
    for bad in [
        null_mut(),
        without_provenance_mut(0x1234_5678),
        apple.handle().wrapping_byte_add(8),
        pear.handle(),
    ] {
        assert_eq!(Ref::<Apple>::from_handle(bad), None);
    }
}

#[test]
fn an_object_lives_until_the_last_reference_of_either_kind_goes() {
    let core = Arc::new(());
    let internal = Ref::new(Apple(core.clone()));
    let (handle, weak) = (internal.clone().into_handle(), internal.downgrade());
    // SAFETY: nothing is borrowed.
    let release = || unsafe { Ref::<Apple>::take_from_application(handle) }.map(|(_, left)| left);
    assert_eq!((release(), release()), (Some(0), None));
    assert!(Arc::ptr_eq(&Ref::<Apple>::from_handle(handle).unwrap().0, &core));
    drop(internal);
    assert_eq!(Arc::strong_count(&core), 1);
    assert!(Ref::<Apple>::from_handle(handle).is_none() && weak.upgrade().is_none());
}

#[test]
fn a_slot_is_reused_only_after_the_quarantine() {
    struct Plum;
    object!(Plum, b"PLUM");
    let first = Ref::new(Plum).downgrade();
    let handles: Vec<_> = (0..4 * QUARANTINE).map(|_| Ref::new(Plum).handle()).collect();
    assert_eq!(handles[..QUARANTINE].iter().collect::<HashSet<_>>().len(), QUARANTINE);
    assert_eq!(handles.iter().collect::<HashSet<_>>().len(), QUARANTINE + 1);
    let _every_slot_again: Vec<_> = (0..2 * QUARANTINE).map(|_| Ref::new(Plum)).collect();
    assert!(first.upgrade().is_none());
}

#[test]
fn objects_beyond_the_first_chunk_are_found() {
    let pears: Vec<_> = (0..100_000).map(|_| Ref::new(Pear)).collect();
    assert!(
        pears
            .iter()
            .all(|pear| Ref::from_handle(pear.handle()).as_ref() == Some(pear))
    );
}

#[test]
fn lookups_that_race_with_the_last_release_lose_no_reference() {
    struct Fig(Arc<()>);
    object!(Fig, b"FIGS");
    let core = Arc::new(());
    for _ in 0..2000 {
        let fig = Ref::new(Fig(core.clone()));
        let weak = fig.downgrade();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                (0..20)
                    .filter_map(|_| weak.upgrade())
                    .all(|fig| Arc::ptr_eq(&fig.0, &core))
            });
            let handle = fig.into_handle();
            // SAFETY: nothing is borrowed.
            assert!(unsafe { Ref::<Fig>::take_from_application(handle) }.is_some());
        });
        assert_eq!(Arc::strong_count(&core), 1);
    }
}
