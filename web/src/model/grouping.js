/** @import { Row, Value } from "#model/documents.js" */
import { PairIndex } from "#model/pair_index.js";

/**
 * Tuples, stored by key: the distinct values, and for each tuple the position of its own.
 * @typedef {Record<string, { values: Value[], codes: number[] }>} Tuples
 */

/**
 * A value as the URL holds it. What is unknown is empty.
 * @param {Value} value
 */
export function textOf(value) {
  return String(value ?? "");
}

/** Puts the tuples that agree in some keys into groups, numbered from 0. */
export class Grouping {
  /**
   * @param {Tuples} tuples
   * @param {string[]} keys
   */
  constructor(tuples, keys) {
    this.tuples = tuples;
    this.keys = keys;
    this.groupOf = new Int32Array(tuples[keys[0]].codes.length);
    this.count = 0;
    for (const key of keys) this.#divide(tuples[key].codes);
    this.examples = new Int32Array(this.count);
    this.groupOf.forEach((group, tuple) => (this.examples[group] = tuple));
  }

  /** @param {number[]} codes */
  #divide(codes) {
    const { groupOf } = this;
    const index = new PairIndex(codes.length);
    for (let i = 0; i < codes.length; i++) groupOf[i] = index.add(groupOf[i], codes[i]);
    this.count = index.count;
  }

  /**
   * @param {number} group
   * @param {string} key  one of the grouping's, or one that follows from those
   */
  value(group, key) {
    const { values, codes } = this.tuples[key];
    return values[codes[this.examples[group]]];
  }

  /**
   * @param {number} group
   * @returns {Row}
   */
  row(group) {
    return Object.fromEntries(this.keys.map((key) => [key, this.value(group, key)]));
  }
}
