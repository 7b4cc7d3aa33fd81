// Emits one step for each call in the file `callsPath`, and prints for each the CPU time of the longest callback
// until it is processed.
import { createHook } from 'node:async_hooks'
import { readFileSync } from 'node:fs'
import { setTimeout } from 'node:timers/promises'
import { createSessionSink } from './sessions.js'
import { emitStep, startTurn } from './traffic.js'

/** Longer than the interval at which the plugin's queue checks whether the event loop is idle. */
const POLL_INTERVAL_MS = 25

export const inject = ['sessions']

export function apply(ctx, config) {
  ctx
    .get('loader')
    .await()
    .then(() => emitCalls(ctx, config))
}

function readThreadCpuMs() {
  // Linux updates a thread's CPU time only at a scheduler tick, or when the process's CPU time is read.
  process.cpuUsage()
  const { user, system } = process.threadCpuUsage()
  return (user + system) / 1000
}

async function emitCalls(ctx, { callsPath }) {
  const calls = JSON.parse(readFileSync(callsPath, 'utf8'))
  let startMs = 0
  let longestMs = 0
  createHook({
    before() {
      startMs = readThreadCpuMs()
    },
    after() {
      longestMs = Math.max(longestMs, readThreadCpuMs() - startMs)
    },
  }).enable()

  const sink = await createSessionSink(ctx, process.cwd())
  startTurn(sink, 1)
  const durationsMs = []
  // The first step is a read, so that the other steps measure only what a shell call adds.
  for (const [index, call] of [undefined, ...calls].entries()) {
    emitStep(sink, 1, index + 1, index, 2, call)
    await setTimeout(0)
    longestMs = 0
    await waitUntilProcessed()
    durationsMs.push(longestMs)
  }
  console.log(JSON.stringify(durationsMs.slice(1)))
  ctx.get('appExit')(0)
}

/** The queue keeps the event loop busy from its first idle interval until it is empty. */
async function waitUntilProcessed() {
  for (let idleCount = 0; idleCount < 3;) {
    const initialUtilization = performance.eventLoopUtilization()
    await setTimeout(POLL_INTERVAL_MS)
    idleCount = performance.eventLoopUtilization(initialUtilization).utilization < 0.5 ? idleCount + 1 : 0
  }
}
