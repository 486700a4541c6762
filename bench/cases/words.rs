// Makes a lower-case String of each word only to compare it. Fix: compare in place.
#[inline(never)]
fn count_word(words: &[String], wanted: &str) -> usize {
    #[cfg(fixed)]
    return words.iter().filter(|word| word.eq_ignore_ascii_case(wanted)).count();
    #[cfg(not(fixed))]
    words.iter().filter(|word| word.to_ascii_lowercase() == wanted).count()
}

fn main() {
    let words: Vec<String> = (0..2000).map(|i| format!("Word{}", i % 97)).collect();
    let count = |_| count_word(std::hint::black_box(&words), std::hint::black_box("word13"));
    println!("{}", (0..15_000).map(count).sum::<usize>());
}
