/** Numbers pairs of integers from 0, in the order first seen. A Map is several times slower. */
export class PairIndex {
  /** @param {number} capacity  the most pairs that it will hold */
  constructor(capacity) {
    this.firsts = new Int32Array(capacity);
    this.seconds = new Int32Array(capacity);
    this.slots = new Int32Array(2 ** Math.ceil(Math.log2(2 * capacity + 2))); // a number plus 1
    this.count = 0;
  }

  /**
   * @param {number} first
   * @param {number} second
   */
  add(first, second) {
    const { slots, firsts, seconds } = this;
    const mask = slots.length - 1;
    const hash = Math.imul(first, 0x9e3779b1) ^ Math.imul(second, 0x85ebca6b);
    let slot = (hash ^ (hash >>> 15)) & mask;
    for (; slots[slot]; slot = (slot + 1) & mask) {
      const number = slots[slot] - 1;
      if (firsts[number] === first && seconds[number] === second) return number;
    }
    firsts[this.count] = first;
    seconds[this.count] = second;
    slots[slot] = ++this.count;
    return this.count - 1;
  }
}
