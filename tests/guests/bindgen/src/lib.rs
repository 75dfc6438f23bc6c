//! Uses what wasm-bindgen offers from code that collects, blocks and starts goroutines.

use std::time::Duration;

use cowrt::{Channel, Gc, GcCell, Opaque, spawn};
use js_sys::{Function, Promise};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};

#[wasm_bindgen(inline_js = "export function shout(text) { return text.toUpperCase(); }")]
extern "C" {
    fn shout(text: &str) -> String;
}

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = JSON, js_name = parse)]
    fn parse_or_throw(text: &str) -> JsValue;
}

static STARTS: GcCell<u32> = GcCell::new(0);

fn nap(milliseconds: u32) {
    cowrt::time::sleep(Duration::from_millis(milliseconds.into()));
}

fn litter() {
    (0..200_000u64).for_each(|number| _ = std::hint::black_box(Gc::new(number)));
    cowrt::collect();
}

#[wasm_bindgen(start)]
fn start() {
    STARTS.update(|count| count + 1);
}

#[wasm_bindgen]
pub fn starts() -> u32 {
    STARTS.get()
}

#[wasm_bindgen]
pub fn greet(name: &str) -> String {
    let kept = Gc::new(7);
    litter();
    format!("{} {}", shout(name), *kept)
}

#[wasm_bindgen]
pub fn relay(value: u32) -> u32 {
    let channel = Channel::new(0);
    spawn(move || channel.send(value));
    channel.recv().unwrap()
}

#[wasm_bindgen(js_name = echoLater)]
pub fn echo_later(text: &str, value: JsValue, milliseconds: u32) -> Vec<JsValue> {
    nap(milliseconds);
    litter();
    vec![shout(text).into(), value]
}

#[wasm_bindgen]
pub fn double_later(numbers: &mut [u32]) -> Result<String, JsError> {
    nap(1);
    numbers.iter_mut().for_each(|number| *number *= 2);
    if numbers.is_empty() { Err(JsError::new("nothing to double")) } else { Ok("doubled".into()) }
}

#[wasm_bindgen]
pub fn undeclared() -> String {
    nap(1);
    "slept".into()
}

/// Blocks its goroutine until the promise has settled.
#[wasm_bindgen]
pub fn wait_for(promise: Promise) -> Result<JsValue, JsValue> {
    let outcome = Channel::new(1);
    spawn_local(async move { outcome.send(Opaque::new(JsFuture::from(promise).await)) });
    Result::clone(&outcome.recv().unwrap().get())
}

#[wasm_bindgen]
pub async fn add_when_ready(promise: Promise, more: f64) -> Result<f64, JsValue> {
    let kept = Gc::new(more);
    let value = JsFuture::from(promise).await?;
    litter();
    Ok(value.as_f64().unwrap_or(f64::NAN) + *kept)
}

/// Calls back from a goroutine that outlives the call.
#[wasm_bindgen]
pub fn count_down(from: u32, each: Function) {
    spawn(move || {
        for number in (0..from).rev() {
            nap(1);
            _ = each.call1(&JsValue::NULL, &number.into());
        }
    });
}

#[wasm_bindgen]
pub fn adder(start: u32) -> JsValue {
    let sum = Gc::new(GcCell::new(start));
    let add = move |more: u32| {
        litter();
        sum.update(|sum| sum + more);
        sum.get()
    };
    Closure::<dyn Fn(u32) -> u32>::new(add).into_js_value()
}

#[wasm_bindgen]
pub fn lengths(texts: &js_sys::Array) -> js_sys::Array {
    texts.map(&mut |text, _, _| greet(&text.as_string().unwrap_or_default()).len().into())
}

#[wasm_bindgen]
pub fn attempt(callback: &Function) -> Result<JsValue, JsValue> {
    callback.call0(&JsValue::NULL)
}

#[wasm_bindgen]
pub fn parse(text: &str) -> String {
    format!("{:?}", parse_or_throw(text))
}

#[wasm_bindgen]
pub fn fail(why: &str) -> String {
    panic!("{why}")
}

/// Only JavaScript knows where it is.
#[wasm_bindgen]
pub struct Till {
    label: Gc<str>,
    sales: Channel<u32>,
}

#[wasm_bindgen]
impl Till {
    #[wasm_bindgen(constructor)]
    pub fn new(label: &str) -> Till {
        Till { label: label.into(), sales: Channel::new(8) }
    }

    pub fn open(label: &str) -> Till {
        nap(1);
        Till::new(label)
    }

    #[wasm_bindgen(getter)]
    pub fn label(&self) -> String {
        self.label.to_string()
    }

    pub fn sell(&self, price: u32) {
        self.sales.send(price);
    }

    pub fn next(&self) -> Option<u32> {
        self.sales.recv()
    }
}
