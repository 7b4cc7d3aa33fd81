// Writes timestamped points as an OpenMetrics file. The format requires the lines of a family to be contiguous, so each
// family is buffered in a temporary file, and memory does not grow with the output.

import { closeSync, createReadStream, openSync, readSync, rmSync, statSync, writeFileSync } from 'node:fs'
import type { Attributes } from '@opentelemetry/api'
import type { MetricData } from '@opentelemetry/sdk-metrics'
import { ALL_METRICS } from '../../signals/metrics/catalog.ts'
import { toPrometheusLabels } from '../../signals/metrics/definition.ts'
import { getOrCreate } from '../../util/maps.ts'
import { writeFileAtomic } from '../../util/write-file-atomic.ts'
import { formatSeries } from './exposition.ts'
import { formatFamilyHeader, formatLabelPairs } from './text-format.ts'

export interface HistoryPoint {
  /** The OpenTelemetry name of a metric in the catalog. */
  name: string
  /** The same object for each point of a series. */
  attributes: Attributes
  value: MetricData['dataPoints'][number]['value']
  /** Epoch milliseconds. */
  time: number
}

const FILE_PREFIX_PATTERN = /^(# HELP|# EOF|$)/

/** Protects a session log or another file that was passed as the output path in error. */
function assertIsReplaceable(path: string): void {
  const stats = statSync(path, { throwIfNoEntry: false })
  if (!stats) return
  if (!stats.isFile()) throw new Error('it is not a regular file')
  const prefix = Buffer.alloc(8)
  const descriptor = openSync(path, 'r')
  const byteCount = readSync(descriptor, prefix)
  closeSync(descriptor)
  if (!FILE_PREFIX_PATTERN.test(prefix.toString('latin1', 0, byteCount)))
    throw new Error('it exists and is not an OpenMetrics file')
}

export class HistoryFileWriter implements Disposable {
  readonly #path: string
  readonly #temporaryPath: string
  /** The descriptor of each family's temporary file, by metric name. */
  readonly #descriptors = new Map<string, number>()

  /** Throws if `path` cannot or must not be replaced. */
  constructor(path: string) {
    this.#path = path
    this.#temporaryPath = `${path}.${process.pid}.tmp`
    try {
      assertIsReplaceable(path)
      closeSync(this.#openTemporaryFile())
    } catch (error) {
      throw new Error(`cannot write ${path}: ${(error as Error).message}`)
    }
  }

  /** `points` must contain every point of each of its series, in time order. */
  appendPoints(points: readonly HistoryPoint[]): void {
    const pointsByName = Map.groupBy(points, ({ name }) => name)
    for (const { name, scrapedName } of ALL_METRICS) {
      let text = ''
      for (const [attributes, series] of Map.groupBy(pointsByName.get(name) ?? [], (point) => point.attributes)) {
        const labelPairs = formatLabelPairs(toPrometheusLabels(attributes))
        for (const { value, time } of series)
          text += formatSeries(scrapedName, value, { labelPairs }).replaceAll('\n', ` ${time / 1000}\n`)
      }
      if (!text) continue
      const descriptor = getOrCreate(this.#descriptors, name, () => this.#openTemporaryFile())
      writeFileSync(descriptor, text)
    }
  }

  /** Atomically replaces the output file. */
  commitFile(): Promise<void> {
    return writeFileAtomic(this.#path, this.#temporaryPath, this.#readChunks())
  }

  [Symbol.dispose](): void {
    for (const descriptor of this.#descriptors.values()) closeSync(descriptor)
  }

  async *#readChunks(): AsyncGenerator<string | Buffer> {
    for (const { name, scrapedName, kind, help } of ALL_METRICS) {
      const fd = this.#descriptors.get(name)
      if (fd === undefined) continue
      yield formatFamilyHeader('openmetrics', scrapedName, kind, help)
      this.#descriptors.delete(name)
      yield* createReadStream('', { fd, start: 0 })
    }
    yield '# EOF\n'
  }

  /** The file is unlinked at once, so that an interrupted run leaves nothing behind. */
  #openTemporaryFile(): number {
    const path = `${this.#temporaryPath}${this.#descriptors.size}`
    const descriptor = openSync(path, 'wx+', 0o600)
    rmSync(path)
    return descriptor
  }
}
