// Read-only random access to a file through one small buffer.
import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs'
import { BufferPool } from './buffer-pool.ts'
import { StoreError } from './errors.ts'

const FIRST_READ_BYTES = 4096
const FULL_READ_BYTES = 256 * 1024

const bufferPool = new BufferPool(FULL_READ_BYTES)

export interface LogInput {
  path: string
  /** The log content, if it was extracted from the archive at `path`. */
  content?: Buffer
}

export class BufferedFileReader {
  readonly path: string
  /** The file size when opened. Data appended later by a running dsh is not read. */
  readonly size: number
  readonly modifiedAt: number = 0
  readonly #descriptor: number | undefined
  readonly #buffer: Buffer
  #start = 0
  #end = 0

  constructor({ path, content }: LogInput) {
    this.path = path
    if (content) {
      this.#buffer = content
      this.size = this.#end = content.length
      return
    }
    // Without `O_NONBLOCK`, opening a named pipe blocks until it has a writer.
    this.#descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK)
    this.#buffer = bufferPool.acquireBuffer()
    const stats = fstatSync(this.#descriptor)
    this.size = stats.size
    this.modifiedAt = Math.round(stats.mtimeMs)
    if (!stats.isFile()) {
      this.close()
      throw new StoreError(`${path} is not a session log: it is not a regular file`)
    }
  }

  /** Returns at least `minBytes` bytes from `position`, or fewer at the end of the file. Valid until the next call. */
  readAt(position: number, minBytes = 1): Buffer {
    this.#ensureBuffered(position, minBytes)
    return this.#buffer.subarray(position - this.#start, Math.min(this.#end, position + FULL_READ_BYTES) - this.#start)
  }

  /** Returns the little-endian integer at `position`. Its `byteLength` bytes must be within the file. */
  readUnsignedInteger(position: number, byteLength: number): number {
    this.#ensureBuffered(position, byteLength)
    return this.#buffer.readUIntLE(position - this.#start, byteLength)
  }

  /** Returns the bytes from `start` to `end`, which must be within the file. Valid until the next call. */
  readRange(start: number, end: number): Buffer {
    const length = end - start
    if (length <= FULL_READ_BYTES) return this.readAt(start, length).subarray(0, length)
    const bytes = Buffer.allocUnsafe(length)
    for (let offset = 0; offset < length;) offset += this.readAt(start + offset).copy(bytes, offset)
    return bytes
  }

  /** Returns the offset of the first occurrence of `bytes` at or after `position`, or -1. */
  indexOf(bytes: Buffer, position: number): number {
    while (position + bytes.length <= this.size) {
      const view = this.readAt(position, bytes.length)
      const index = view.indexOf(bytes)
      if (index >= 0) return position + index
      position += view.length - bytes.length + 1
    }
    return -1
  }

  close(): void {
    if (this.#descriptor === undefined) return
    bufferPool.releaseBuffer(this.#buffer)
    closeSync(this.#descriptor)
  }

  #ensureBuffered(position: number, minBytes: number): void {
    const isBuffered = position >= this.#start && Math.min(position + minBytes, this.size) <= this.#end
    if (isBuffered || this.#descriptor === undefined) return
    // Listing sessions needs only the header, so the first read is small.
    const capacity = this.#end === 0 ? FIRST_READ_BYTES : FULL_READ_BYTES
    const length = Math.max(0, Math.min(capacity, this.size - position))
    if (readSync(this.#descriptor, this.#buffer, 0, length, position) < length) {
      throw new StoreError(`${this.path} shrank while it was being read; try again`)
    }
    this.#start = position
    this.#end = position + length
  }
}
