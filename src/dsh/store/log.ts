// Streams one session log. Memory is bounded by its largest frame. The file is only opened for reading.
import type { UnknownRecord } from '../../util/type-guards.ts'
import type { SessionInfo } from '../events.ts'
import type { CorruptionStats, LogFile, ParseMode, RecordStream, StoredSession } from '../source.ts'
import type { LogInput } from './buffered-file-reader.ts'
import { type LogHeader, readLogHeader } from './header.ts'
import { createForkBoundaryPredicate, createRecordStream } from './inherited.ts'
import { DEFAULT_READ_LIMITS, type LogReadLimits } from './limits.ts'
import { createPartialParser } from './partial-parse/index.ts'
import { readLogRecords } from './records.ts'

export class SessionLog implements StoredSession {
  readonly info: SessionInfo
  readonly file: LogFile | undefined
  readonly #input: LogInput
  readonly #header: LogHeader
  readonly #limits: LogReadLimits

  /** Reads the header and closes the file. */
  constructor(path: string, limits = DEFAULT_READ_LIMITS, content?: Buffer) {
    this.#input = { path, content }
    this.#limits = limits
    this.#header = readLogHeader(this.#input, limits)
    this.info = this.#header.info
    this.file = content ? undefined : this.#header.file
  }

  read(parseMode: ParseMode = 'whole'): RecordStream {
    return createRecordStream(
      this.info,
      (corruption) => this.#readEvents(parseMode, corruption),
      () => createForkBoundaryPredicate(this.#input, this.#header, this.#limits),
    )
  }

  *#readEvents(parseMode: ParseMode, corruption: CorruptionStats): Generator<UnknownRecord[]> {
    const partialParser = createPartialParser(parseMode)
    let isPastHeader = false
    for (const records of readLogRecords(this.#input, this.#limits, corruption, partialParser)) {
      if (!isPastHeader) isPastHeader = records.shift() !== undefined
      yield records
    }
  }
}
