// Reads log text in chunks from a plain file or from zstd frames, skipping corrupt frames.

import { BufferPool } from './buffer-pool.ts'
import type { BufferedFileReader } from './buffered-file-reader.ts'
import { StoreError } from './errors.ts'
import { formatMib, type LogReadLimits } from './limits.ts'
import { decodeCompleteFrames, decodeFrame } from './zstd-decoder.ts'
import { FRAME_MAGIC, isFrameStart, MAX_BLOCK_BYTES, scanFrame, type ZstdFrameInfo } from './zstd-frame.ts'

/** The compressed size after which no further frame is added to a batch. */
const BATCH_INPUT_BYTES = 192 * 1024
/** A batch that expands past this size is decoded frame by frame. */
const MAX_BATCH_OUTPUT_BYTES = 16 * 1024 * 1024
/** Bounds the text that is scanned at once, however large a frame is. */
const MAX_CHUNK_BYTES = 256 * 1024

/** A typical batch expands to less than half of a buffer. */
const outputPool = new BufferPool(2 * 1024 * 1024)

export interface TextChunk {
  /** Valid until the next chunk is requested. */
  bytes: Buffer
  /** Whether a checksum verified `bytes`. */
  verified: boolean
}

/** A text chunk, or a marker for data that is missing at this position. */
export type Chunk = TextChunk | 'corrupt' | 'torn'

export function* readChunks(file: BufferedFileReader, limits: LogReadLimits): Generator<Chunk> {
  if (!isFrameStart(file.readAt(0, 8))) return yield* readPlainChunks(file)
  const output = outputPool.acquireBuffer()
  try {
    yield* new FrameReader(file, limits, output).readFrameChunks()
  } finally {
    outputPool.releaseBuffer(output)
  }
}

function* readPlainChunks(file: BufferedFileReader): Generator<Chunk> {
  for (let position = 0; position < file.size;) {
    const bytes = file.readAt(position)
    position += bytes.length
    yield { bytes, verified: false }
  }
}

interface DecodedFrames {
  text: Buffer
  /** The offset after the last frame. */
  end: number
}

class FrameReader {
  readonly #file: BufferedFileReader
  readonly #limits: LogReadLimits
  readonly #output: Buffer
  /** Frames before this offset are decoded one at a time. */
  #unbatchedUntil = 0
  #failureCount = 0
  #discardedBytes = 0

  constructor(file: BufferedFileReader, limits: LogReadLimits, output: Buffer) {
    this.#file = file
    this.#output = output
    this.#limits = limits
  }

  *readFrameChunks(): Generator<Chunk> {
    const file = this.#file
    // False frame magic numbers inside a corrupt frame do not count as additional corruption.
    let corruptUntil = 0
    for (let start = 0; start < file.size;) {
      const frame = scanFrame(file, start)
      const { state, end, checksummed, blockCount = 1 } = frame
      if (state === 'skippable') {
        start = end
        continue
      }
      // A frame that appears to extend past the end of the file, but is followed by other frames, has a corrupt length.
      const isDecodable = state === 'whole' || (state === 'torn' && !this.#hasCompleteFrameAfter(start))
      const decoded = isDecodable ? (this.#decodeBatch(start, frame) ?? this.#decodeFrame(start, end)) : undefined
      if (decoded) {
        for (let offset = 0; offset < decoded.text.length; offset += MAX_CHUNK_BYTES)
          yield { bytes: decoded.text.subarray(offset, offset + MAX_CHUNK_BYTES), verified: checksummed }
        if (state === 'torn') yield 'torn'
        start = decoded.end
        corruptUntil = 0
        continue
      }
      // The size of the discarded output is unknown, so it is estimated from the number of blocks.
      this.#recordFailure(end - start + (isDecodable ? Math.max(blockCount - 1, 0) * MAX_BLOCK_BYTES : 0))
      if (start >= corruptUntil) yield 'corrupt'
      if (state === 'whole') corruptUntil = Math.max(corruptUntil, end)
      start = this.#findNextMagic(start)
    }
  }

  /**
   * Decodes `firstFrame` together with the complete frames after it. Returns `undefined` if they must be decoded one at
   * a time, to isolate a corrupt or oversized frame.
   */
  #decodeBatch(start: number, firstFrame: ZstdFrameInfo): DecodedFrames | undefined {
    if (start < this.#unbatchedUntil || firstFrame.state !== 'whole') return undefined
    let { end } = firstFrame
    // The first frame has the header, and a listing reads no other.
    while (start > 0 && end < this.#file.size && end - start < BATCH_INPUT_BYTES) {
      const next = scanFrame(this.#file, end)
      if (next.state !== 'whole' || next.checksummed !== firstFrame.checksummed) break
      end = next.end
    }
    const maxBytes = Math.min(MAX_BATCH_OUTPUT_BYTES, this.#limits.frameBytes)
    const text = decodeCompleteFrames(this.#file.readRange(start, end), this.#output, maxBytes)
    if (text) return { text, end }
    this.#unbatchedUntil = end
    return undefined
  }

  /** Returns `undefined` if the frame is corrupt. */
  #decodeFrame(start: number, end: number): DecodedFrames | undefined {
    const { frameBytes } = this.#limits
    const text = decodeFrame(this.#file.readRange(start, end), frameBytes)
    if (text === 'oversized')
      throw new StoreError(`${this.#file.path}: the frame at byte ${start} expands past ${formatMib(frameBytes)}`)
    return text === 'corrupt' ? undefined : { text, end }
  }

  #hasCompleteFrameAfter(start: number): boolean {
    for (let next = this.#findNextMagic(start); next < this.#file.size; next = this.#findNextMagic(next)) {
      const { state, end } = scanFrame(this.#file, next)
      if (state === 'whole') return true
      this.#recordFailure(end - next)
    }
    return false
  }

  #findNextMagic(start: number): number {
    const offset = this.#file.indexOf(FRAME_MAGIC, start + 1)
    return offset < 0 ? this.#file.size : offset
  }

  /** Records a failed decode. Failed ranges can overlap, so their total count and size are capped. */
  #recordFailure(bytes: number): void {
    this.#discardedBytes += bytes
    const { badFrames, frameBytes } = this.#limits
    if (++this.#failureCount > badFrames || this.#discardedBytes > frameBytes) {
      const limitText = `more than ${badFrames} frames or ${formatMib(frameBytes)}`
      throw new StoreError(`${this.#file.path} is too corrupt to read: ${limitText} are corrupt`)
    }
  }
}
