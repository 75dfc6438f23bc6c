//! Couriers walk a ring of towns and report to an office. The towns point at each other, and are
//! freed once nobody is in them.
#![forbid(unsafe_code)]

use cowrt::time::Duration;
use cowrt::{Channel, Gc, GcCell, GcRefCell, Sender, Trace, Weak, select, spawn};

#[derive(Trace)]
struct Town {
    name: String,
    roads: GcRefCell<Vec<Gc<Town>>>,
    visits: GcCell<u32>,
}

#[derive(Trace)]
enum Report {
    Arrived(Gc<Town>),
    Home { courier: usize },
}

/// Each town has a road to the next, and one to the next but one.
fn ring(names: &[&str]) -> Gc<Town> {
    let town =
        |&name: &&str| Town { name: name.into(), roads: Vec::new().into(), visits: 0.into() };
    let towns: Vec<_> = names.iter().map(town).map(Gc::new).collect();
    for (index, town) in towns.iter().enumerate() {
        town.roads.borrow_mut().extend([1, 2].map(|step| towns[(index + step) % towns.len()]));
    }
    towns[0]
}

fn walk(courier: usize, home: Gc<Town>, office: Sender<Report>) {
    let mut town = home;
    loop {
        let next = town.roads.borrow()[courier];
        if Gc::ptr_eq(next, home) {
            return office.send(Report::Home { courier });
        }
        office.send(Report::Arrived(next));
        town = next;
    }
}

fn main() {
    let home = ring(&["Ash", "Birch", "Cedar", "Elm"]);
    let office = Channel::new(0);
    for courier in 0..2 {
        spawn(move || walk(courier, home, office.sender()));
    }
    let mut away = 2;
    while away > 0 {
        select! {
            report = recv(office) => match report.expect("the office stays open") {
                Report::Arrived(town) => town.visits.update(|visits| visits + 1),
                Report::Home { courier } => {
                    println!("courier {courier} is home");
                    away -= 1;
                }
            },
            timeout(Duration::from_secs(600)) => panic!("a courier is lost"),
        }
    }
    for town in home.roads.borrow().iter() {
        println!("{} had {}", town.name, town.visits.get());
    }

    let deserted: Vec<_> = (0..100).map(|_| Weak::new(ring(&["Fir", "Oak"]))).collect();
    cowrt::collect();
    let left = deserted.iter().filter(|town| town.upgrade().is_some()).count();
    println!("deserted rings are freed: {}", left < 10);
}
