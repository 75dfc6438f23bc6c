use std::hint::black_box;
use std::time::Duration;

use cowrt::sync::OnceLock;
use cowrt::time::sleep;
use cowrt::{Channel, Gc, GcCell};
use test::tasks::host::echo;
use wit_bindgen::{StreamReader, block_on};

wit_bindgen::generate!({ path: "../../../toolchain/cli/tests/guests/tasks.wit" });

static NAPS: GcCell<u32> = GcCell::new(0);
static CLEANUPS: GcCell<u32> = GcCell::new(0);
static IS_STOPPED: GcCell<bool> = GcCell::new(false);

fn channel() -> Channel<u32> {
    static CHANNEL: OnceLock<Channel<u32>> = OnceLock::new();
    *CHANNEL.get_or_init(|| Channel::new(0))
}

fn churn(is_done: impl Fn() -> bool) {
    while !is_done() {
        black_box(Gc::new("?".repeat(100)));
        // Nothing polls in here, so it is held.
        (0..if IS_STOPPED.get() { 0 } else { 50_000 }).for_each(|it| _ = black_box(it));
        cowrt::poll();
    }
}

struct Cleanup;

impl Drop for Cleanup {
    fn drop(&mut self) {
        CLEANUPS.update(|count| count + 1);
    }
}

struct Work;

impl exports::test::tasks::work::Guest for Work {
    async fn nap(milliseconds: u32) -> u32 {
        sleep(Duration::from_millis(milliseconds.into()));
        NAPS.replace(NAPS.get() + 1)
    }

    async fn give(value: u32) {
        channel().send(value);
    }

    async fn take() -> u32 {
        channel().recv().unwrap()
    }

    async fn spin() {
        churn(|| IS_STOPPED.get());
    }

    fn stop() {
        // libc frees the environment that the host has allocated.
        assert!(std::env::var("COWRT").is_ok());
        sleep(Duration::from_millis(1));
        IS_STOPPED.set(true);
    }

    fn doze(milliseconds: u32) {
        sleep(Duration::from_millis(milliseconds.into()));
    }

    fn kick() {
        cowrt::spawn(|| (Cleanup, block_on(echo("ab".into()))).1);
        cowrt::yield_now();
    }

    async fn relay(text: String) -> String {
        let (head, tail) = text.split_at(text.len() / 2);
        let (head, tail) = (head.to_owned(), tail.to_owned());
        let tail = cowrt::spawn(move || block_on(echo(tail)));
        echo(head).await + &tail.join()
    }

    async fn count() -> StreamReader<u8> {
        let (mut writer, reader) = wit_stream::new();
        cowrt::spawn(move || {
            let _cleanup = Cleanup;
            (0..=u8::MAX).cycle().find(|&value| block_on(writer.write_one(value)).is_some())
        });
        reader
    }

    async fn hang(how: u32) {
        let _cleanup = Cleanup;
        if how % 2 == 1 {
            churn(cowrt::host::is_cancelled);
        }
        echo(String::new()).await;
    }

    fn cleaned() -> u32 {
        CLEANUPS.get()
    }

    async fn refuse() -> u32 {
        wit_bindgen::backpressure_inc();
        sleep(Duration::from_millis(5));
        wit_bindgen::backpressure_dec();
        NAPS.get()
    }
}

export!(Work);
