//! Forgets to remove its listeners, beside much garbage, and takes a heap snapshot.

use cowrt::{Gc, GcRefCell, Trace};

#[derive(Trace)]
struct Session {
    transcript: String,
    user: Gc<str>,
    marks: Gc<[(u32, Gc<str>)]>,
}

#[derive(Trace)]
struct Draft(Vec<u8>);

#[derive(Trace, Default)]
struct App {
    name: String,
    listeners: GcRefCell<Vec<Gc<Session>>>,
}

#[inline(never)]
fn open_sessions(app: Gc<App>) {
    for _ in 0..2000 {
        let user = Gc::from("a user");
        let (transcript, marks) = ("x".repeat(1000), [(1, user); 3].into());
        app.listeners.borrow_mut().push(Gc::new(Session { transcript, user, marks }));
        std::hint::black_box(Gc::new(Draft(vec![1; 3000])));
        cowrt::poll();
    }
}

fn start_worker(app: Gc<App>) {
    cowrt::spawn(move || open_sessions(app)).join();
}

fn main() {
    let app = Gc::new(App::default());
    start_worker(app);
    cowrt::raw::heap_snapshot();
    assert_eq!(app.listeners.borrow().len(), 2000);
}
