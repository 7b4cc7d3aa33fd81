// Measures a job of many real tool calls with an instant model, so that dsh is rarely idle.
import { createBashCall, createToolCall, type MockToolCall } from '../test/support/model.ts'
import { measureJob } from './jobs.ts'
import { scaleSize } from './options.ts'

const CALL_COUNT = scaleSize(100)

/** No two calls are identical, because dsh interrupts a model that repeats a call. */
const CALL_FACTORIES: ((index: number) => MockToolCall)[] = [
  (index) => createToolCall('read', { file_path: `src/module${index}.js` }),
  (index) => createBashCall(`grep -rn "value${index}" src | sort | head -20`),
  (index) => createBashCall(`wc -l src/module${index}.js`),
  (index) => createBashCall(`cat src/module${index}.js | tr a-z A-Z | tail -5 && echo done`),
  (index) => createBashCall(`./test.sh ${index} 2>&1 | tail -3`),
]

const SOURCE_TEXT = Array.from({ length: 40 }, (_, index) => `export const value${index} = ${index}\n`).join('')

export async function runBenchmark() {
  const indexes = Array.from({ length: CALL_COUNT }, (_, index) => index)
  const replies = indexes.map((index) => ({ calls: [CALL_FACTORIES[index % CALL_FACTORIES.length](index)] }))
  return measureJob({
    path: 'Tool calls',
    input: `${CALL_COUNT} real calls, three fifths of them piped commands, push on, an instant model`,
    rounds: 14,
    replies: [...replies, { text: 'Done.' }],
    files: {
      ...Object.fromEntries(indexes.map((index) => [`src/module${index}.js`, SOURCE_TEXT])),
      'test.sh': '#!/bin/sh\necho "$1 passed"\n',
    },
  })
}
