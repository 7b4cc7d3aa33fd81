// The command-line options of `npm run bench`.
import { parseArgs } from 'node:util'

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    /** Replaces the number of rounds of every comparison. */
    rounds: { type: 'string' },
    /** Multiplies the size of each generated input. */
    scale: { type: 'string', default: '1' },
    /** Skips the inputs that are ten times the typical size. */
    'skip-large': { type: 'boolean', default: false },
    /** Compares each job without the plugin with another such job, which shows the error of the measurement. */
    control: { type: 'boolean', default: false },
  },
})

function parsePositiveNumber(name: string, text: string): number {
  if (!(Number(text) > 0)) throw new Error(`--${name} must be a positive number, but is "${text}".`)
  return Number(text)
}

const roundCount = values.rounds === undefined ? undefined : parsePositiveNumber('rounds', values.rounds)
const sizeFactor = parsePositiveNumber('scale', values.scale)

export const SELECTED_NAMES = positionals
export const INCLUDES_LARGE_INPUTS = !values['skip-large']

export const IS_CONTROL_RUN = values.control

export const getRoundCount = (defaultCount: number) => roundCount ?? defaultCount

/** Returns `size` multiplied by `--scale`, and rounded up to a multiple of `unit`. */
export const scaleSize = (size: number, unit = 1) => Math.ceil((size * sizeFactor) / unit) * unit
