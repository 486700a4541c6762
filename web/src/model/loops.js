// What `payoff loops --json --pipeline` says. docs/reference.md describes the members.

/** @import { Document } from "#model/documents.js" */
import { loadDocument } from "#model/documents.js";

/**
 * @typedef {object} LoopInstruction
 * @property {string} address
 * @property {string} instruction
 * @property {number | null} line
 * @property {number | null} share
 * @property {boolean} on_chain
 *
 * @typedef {object} PipelineEvent
 * @property {number} iteration
 * @property {string} address
 * @property {number} issued
 * @property {number} ready
 * @property {number} started
 * @property {number | null} completed
 * @property {string | null} waited_for_unit
 *
 * @typedef {object} WhatIf
 * @property {number | null} cycles
 * @property {number | null} speedup
 *
 * @typedef {object} Variant
 * @property {string} name
 * @property {string | null} title
 * @property {number | null} ratio
 * @property {number | null} spread
 * @property {boolean} is_partial
 * @property {string | null} problem
 *
 * @typedef {object} Experiment
 * @property {string | null} problem
 * @property {string | null} side
 * @property {number | null} trips
 * @property {Variant[]} variants
 *
 * @typedef {object} Loop
 * @property {string} function
 * @property {string} full_name
 * @property {string} inline
 * @property {string | null} module
 * @property {string | null} file
 * @property {number | null} line
 * @property {string} address
 * @property {boolean} innermost
 * @property {string} part
 * @property {number | null} time
 * @property {number | null} share
 * @property {number} [Ir]
 * @property {number} [Ir_share]
 * @property {number | null} cycles
 * @property {string | null} bound
 * @property {boolean} [is_lower_bound]
 * @property {boolean} [is_noisy]
 * @property {Record<string, number | null>} [bounds]
 * @property {Record<string, WhatIf>} [what_if]
 * @property {{ address: string, latency: number | null }[]} [chain]
 * @property {number | null} [vector_ratio]
 * @property {number} [flops]
 * @property {LoopInstruction[]} [instructions]
 * @property {PipelineEvent[]} [pipeline]
 * @property {string[]} hints
 * @property {{ text: string }[]} remarks
 * @property {number | null} [measured_cycles]
 * @property {Experiment} [experiment]
 * @property {Record<string, number | null>} [simulated]
 * @property {{ mean: number | null, deciles: number[] | null } | null} [trips]
 */

/** @returns {Promise<Document & { loops: Loop[] }>} */
export async function loadLoops() {
  return { loops: [], ...(await loadDocument("loops")) };
}

/**
 * The costliest loop whose statement or body is at a place.
 * @param {Loop[]} loops
 * @param {{ function?: unknown, file?: unknown, line?: unknown }} place
 */
export function loopAt(loops, { function: name, file, line }) {
  const within = loops.filter((loop) => loop.function === name || loop.inline === name);
  if (line == null) return within.at(0);
  const isInBody = (/** @type {Loop} */ loop) =>
    loop.instructions?.some((instruction) => instruction.line === line);
  return within.find((loop) => loop.file === file && (loop.line === line || isInBody(loop)));
}
