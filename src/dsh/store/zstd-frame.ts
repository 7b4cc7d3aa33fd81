// Finds where a zstd frame ends without decompressing it (RFC 8878, section 3.1).
import type { BufferedFileReader } from './buffered-file-reader.ts'

export const FRAME_MAGIC = Buffer.from([0x28, 0xb5, 0x2f, 0xfd])
const FRAME_MAGIC_NUMBER = FRAME_MAGIC.readUInt32LE()

export const MAX_BLOCK_BYTES = 128 * 1024
const RUN_LENGTH_BLOCK = 1
const RESERVED_BLOCK = 3

export interface ZstdFrameInfo {
  /** `torn`: the file ends inside the frame. `skippable`: it has no content. `invalid`: the bytes are not a frame. */
  state: 'whole' | 'torn' | 'skippable' | 'invalid'
  /** The end offset of the frame, or the offset at which scanning stopped. */
  end: number
  checksummed: boolean
  /** The number of blocks in a `whole` or `torn` frame. Each decodes to at most `MAX_BLOCK_BYTES`. */
  blockCount?: number
}

function isSkippable(head: Buffer): boolean {
  return head.length >= 8 && head.readUInt32LE(0) >>> 4 === 0x184d2a5
}

/** Returns whether `head` starts with a frame magic number, or is a prefix of one. */
export function isFrameStart(head: Buffer): boolean {
  if (head.length < FRAME_MAGIC.length) return head.equals(FRAME_MAGIC.subarray(0, head.length))
  return head.readUInt32LE(0) === FRAME_MAGIC_NUMBER || isSkippable(head)
}

function getHeaderSize(descriptor: number): number {
  const singleSegment = (descriptor >> 5) & 1
  const contentSize = descriptor >> 6 ? 1 << (descriptor >> 6) : singleSegment
  const dictionaryId = (1 << (descriptor & 3)) >> 1
  return FRAME_MAGIC.length + 1 + (1 - singleSegment) + dictionaryId + contentSize
}

export function scanFrame(file: BufferedFileReader, start: number): ZstdFrameInfo {
  const hasDescriptor = start + FRAME_MAGIC.length < file.size
  if (hasDescriptor && file.readUnsignedInteger(start, FRAME_MAGIC.length) === FRAME_MAGIC_NUMBER)
    return scanBlocks(file, start)
  const head = file.readAt(start, 8)
  if (!isFrameStart(head)) return { state: 'invalid', end: start, checksummed: false }
  if (!isSkippable(head)) return { state: 'torn', end: file.size, checksummed: false, blockCount: 0 }
  const end = start + 8 + head.readUInt32LE(4)
  return { state: end > file.size ? 'invalid' : 'skippable', end: end > file.size ? start : end, checksummed: false }
}

function scanBlocks(file: BufferedFileReader, start: number): ZstdFrameInfo {
  const descriptor = file.readUnsignedInteger(start + FRAME_MAGIC.length, 1)
  const checksummed = (descriptor & 4) !== 0
  let end = start + getHeaderSize(descriptor)
  let blockCount = 0
  while (end + 3 <= file.size) {
    blockCount++
    const block = file.readUnsignedInteger(end, 3)
    const type = (block >> 1) & 3
    const size = block >> 3
    if (type === RESERVED_BLOCK || size > MAX_BLOCK_BYTES) return { state: 'invalid', end, checksummed: false }
    end += 3 + (type === RUN_LENGTH_BLOCK ? 1 : size)
    if (block & 1) {
      if (checksummed) end += 4
      if (end <= file.size) return { state: 'whole', end, checksummed, blockCount }
      break
    }
  }
  return { state: 'torn', end: file.size, checksummed: false, blockCount }
}
