// Extracts the rows of many session trees, in this thread and in worker threads. Each thread claims the next tree from
// a shared counter. A worker's failure only makes it slower.

import { createRequire } from 'node:module'
import { availableParallelism } from 'node:os'
import { setImmediate } from 'node:timers/promises'
import { type Config, getReportSettings } from '../config/index.ts'
import type { ReplayOptions } from '../replay/replay.ts'
import type { SessionTree } from '../replay/session-trees.ts'
import { type ExtractedTree, extractRows } from './extract.ts'

export interface ExtractionTask {
  sessionTree: SessionTree
  tableNames: string[]
}

export interface IndexWorkerData {
  settings: ReturnType<typeof getReportSettings>
  tasks: { logPaths: string[]; tableNames: string[] }[]
  /** One element: the index of the next unclaimed task. */
  nextTask: Int32Array
}

export type IndexWorkerMessage = [taskIndex: number, extractedTree: ExtractedTree]

export interface ExtractionOptions extends Pick<ReplayOptions, 'yieldToEventLoop'> {
  config: Config
  /** Defaults to one for each additional CPU core, if the logs are large enough. */
  workerCount?: number
}

/** A smaller input is read before a worker has started and compiled its code. */
const MIN_BYTES_PER_WORKER = 8 * 1024 * 1024
/** Each thread takes about 30 MiB. */
const MAX_WORKER_COUNT = 2
const MAX_YOUNG_GENERATION_MB = 4

const getTaskBytes = ({ sessionTree }: ExtractionTask) =>
  sessionTree.reduce((sum, { file }) => sum + (file?.bytes ?? 0), 0)

function getDefaultWorkerCount(tasks: readonly ExtractionTask[]): number {
  const totalBytes = tasks.reduce((sum, task) => sum + getTaskBytes(task), 0)
  const usefulCount = Math.min(Math.floor(totalBytes / MIN_BYTES_PER_WORKER), tasks.length - 1)
  return Math.min(usefulCount, availableParallelism() - 1, MAX_WORKER_COUNT)
}

/** Calls `onExtracted` once for each task, in any order. */
export async function extractInParallel<Task extends ExtractionTask>(
  tasks: readonly Task[],
  { config, yieldToEventLoop, workerCount = getDefaultWorkerCount(tasks) }: ExtractionOptions,
  onExtracted: (task: Task, extractedTree: ExtractedTree) => void,
): Promise<void> {
  // With the largest tasks first, no thread is idle for long while another finishes.
  if (workerCount > 0) tasks = tasks.toSorted((a, b) => getTaskBytes(b) - getTaskBytes(a))
  const nextTask = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT))
  const pendingTasks = new Map(tasks.entries())
  const results: IndexWorkerMessage[] = []
  const flushResults = () => {
    for (const [taskIndex, extractedTree] of results.splice(0)) {
      onExtracted(tasks[taskIndex] as Task, extractedTree)
      pendingTasks.delete(taskIndex)
    }
  }
  const runTask = async (taskIndex: number) => {
    const { sessionTree, tableNames } = tasks[taskIndex] as ExtractionTask
    results.push([taskIndex, await extractRows(sessionTree, tableNames, config, yieldToEventLoop)])
    // A worker's messages are received only on an event loop iteration.
    await (workerCount > 0 ? setImmediate() : yieldToEventLoop?.())
    flushResults()
  }

  const exits: Promise<unknown>[] = []
  const workers = Array.from({ length: Math.max(0, workerCount) }, () => {
    const workerData: IndexWorkerData = {
      settings: getReportSettings(config),
      tasks: tasks.map(({ sessionTree, tableNames }) => ({
        logPaths: sessionTree.map(({ file }) => file?.path ?? ''),
        tableNames,
      })),
      nextTask,
    }
    const { Worker } = process.getBuiltinModule('node:worker_threads')
    const worker = new Worker(createRequire(import.meta.filename).resolve('./worker.ts'), {
      workerData,
      resourceLimits: { maxYoungGenerationSizeMb: MAX_YOUNG_GENERATION_MB },
    })
    exits.push(new Promise((resolve) => worker.once('exit', resolve)))
    return worker.on('error', () => {}).on('message', (message: IndexWorkerMessage) => results.push(message))
  })
  try {
    for (let index = Atomics.add(nextTask, 0, 1); index < tasks.length; index = Atomics.add(nextTask, 0, 1))
      await runTask(index)
    if (pendingTasks.size > 0) await Promise.all(exits)
    flushResults()
    for (const index of pendingTasks.keys()) await runTask(index)
  } finally {
    for (const worker of workers) void worker.terminate()
  }
}
