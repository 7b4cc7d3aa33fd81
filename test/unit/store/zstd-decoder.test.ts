import { expect, it } from 'vitest'
import { decodeCompleteFrames } from '../../../src/dsh/store/zstd-decoder.ts'
import { compress } from './records.ts'

const TEXTS = ['first\n', '', 'second line\n'.repeat(20_000), 'last\n']
const TEXT = TEXTS.join('')
const FRAMES = Buffer.concat(TEXTS.map((text) => compress(text)))

const decodeText = (input, outputBytes = 1024, maxBytes = Infinity) =>
  decodeCompleteFrames(input, Buffer.alloc(outputBytes), maxBytes)?.toString()

it.each([1, 6, TEXT.length - 1, TEXT.length, TEXT.length + 1])(
  'decodes all frames with an output buffer of %i bytes',
  (outputBytes) => expect(decodeText(FRAMES, outputBytes)).toBe(TEXT),
)

it('decodes valid frames after a corrupt or oversized input', () => {
  const corruptFrames = Buffer.from(FRAMES)
  corruptFrames[corruptFrames.length - 1] ^= 1
  expect(decodeText(corruptFrames)).toBeUndefined()
  expect(decodeText(FRAMES)).toBe(TEXT)
  expect(decodeText(FRAMES, 1024, 5000)).toBeUndefined()
  expect(decodeText(FRAMES, 1024, TEXT.length)).toBe(TEXT)
})
