// Measures a job of one step, whose cost is the plugin's start and exit.
import { measureJob } from './jobs.ts'

/** The minimum response latency of a real model. */
const delayMs = 250

export const runBenchmark = () =>
  measureJob({
    path: 'Start and exit',
    input: `one step, push on, a model that answers in ${delayMs} ms`,
    rounds: 36,
    replies: [{ text: 'Done.', delayMs }],
  })
