// Totals one field of staff records that are mostly text. Fix: keep the text in its own vector.
use std::hint::black_box;

const STAFF: usize = 600_000;

#[derive(Clone)]
#[allow(dead_code)]
struct Contact {
    name: [u8; 48],
    address: [u8; 72],
}

#[allow(dead_code)]
struct Employee {
    salary: u32,
    grade: u32,
    #[cfg(not(fixed))]
    contact: Contact,
}

#[inline(never)]
fn cost_of_grade(staff: &[Employee], grade: u32) -> u64 {
    let in_grade = staff.iter().filter(|employee| employee.grade == grade);
    in_grade.map(|employee| u64::from(employee.salary)).sum()
}

fn main() {
    let blank = Contact { name: [b' '; 48], address: [b' '; 72] };
    #[cfg(fixed)]
    let _contacts = black_box(vec![blank; STAFF]);
    let hire = |number: u32| Employee {
        salary: 30_000 + number % 997,
        grade: number % 8,
        #[cfg(not(fixed))]
        contact: blank.clone(),
    };
    let staff: Vec<Employee> = (0..STAFF as u32).map(hire).collect();
    let total: u64 = (0..350).map(|query| cost_of_grade(black_box(&staff), query % 8)).sum();
    println!("{total}");
}
