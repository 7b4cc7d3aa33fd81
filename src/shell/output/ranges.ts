// Bounds the stdout lines that each command can have printed, from echoed separators and from `head` and `tail` limits.

import type { ParsedCommand } from '../scope.ts'
import type { EchoMatcher } from './echoes.ts'
import { getLineLimit } from './view.ts'

/** Zero-based line indexes. `end` is exclusive. */
export interface LineRange {
  start: number
  end: number
}

export const hasOverlap = (a: LineRange, b: LineRange) => Math.max(a.start, b.start) < Math.min(a.end, b.end)

/** Returns the maximum number of lines that `command` writes to the tool result's stdout. */
function getMaxLineCount(command: ParsedCommand): number {
  const { program, words, stdoutTarget, captured, obscured } = command
  if (stdoutTarget || captured || program === 'cd') return 0
  if (obscured) return Infinity
  if (program === 'echo') return words.some((word) => /[\n\\`]|\$(?!\?)/.test(word)) ? Infinity : 1
  return getLineLimit(command) || Infinity
}

export function getPrefixSums(values: readonly number[]): number[] {
  let sum = 0
  return [0, ...values].map((value) => (sum += value))
}

/** Returns the line that each `echo` printed. Echoes of the same text are paired with its occurrences in order. */
function findSeparators(commands: readonly ParsedCommand[], echoes: readonly EchoMatcher[], lines: readonly string[]) {
  return echoes.flatMap((echo) => {
    const lineIndexes = lines.flatMap((line, lineIndex) => (line !== '' && echo.matchesLine(line) ? lineIndex : []))
    const peers = echoes.filter((other) => other.matchesLine(lines[lineIndexes[0] ?? -1] ?? ''))
    const lineIndex = lineIndexes[peers.indexOf(echo)]
    const isUnambiguous = peers.length === lineIndexes.length && !commands[echo.index]?.obscured
    return isUnambiguous && lineIndex !== undefined ? { index: echo.index, lineIndex } : []
  })
}

/** Returns a function that bounds the lines of `stdout` that the commands from `firstIndex` to `lastIndex` printed. */
export function createRangeFinder(
  commands: readonly ParsedCommand[],
  echoes: readonly EchoMatcher[],
  stdout: readonly string[][],
  isComplete: boolean,
): (firstIndex: number, lastIndex: number) => LineRange {
  const lineCount = stdout.length
  const maxLineCounts = commands.map(getMaxLineCount)
  /** The most lines that the commands before each index, and those from each index on, can have printed. */
  const [maxLinesBefore, maxLinesFrom] = [
    getPrefixSums(maxLineCounts),
    getPrefixSums(maxLineCounts.toReversed()).reverse(),
  ]
  // The limits do not hold if a terminal has merged stderr into stdout.
  const hasValidLimits = isComplete && lineCount <= (maxLinesFrom[0] ?? 0)
  const separators = findSeparators(
    commands,
    echoes,
    stdout.map((segments) => segments.join(' ')),
  )
  return (firstIndex, lastIndex) => {
    const range = { start: 0, end: lineCount }
    // Such output may be printed later, by another command or from the background.
    if (commands[firstIndex]?.obscured) return range
    if (hasValidLimits) {
      range.start = Math.max(0, lineCount - (maxLinesFrom[firstIndex] ?? Infinity))
      range.end = Math.min(lineCount, maxLinesBefore[lastIndex + 1] ?? Infinity)
    }
    for (const { index, lineIndex } of separators) {
      if (index < firstIndex) range.start = Math.max(range.start, lineIndex + 1)
      if (index > lastIndex) range.end = Math.min(range.end, lineIndex)
    }
    return range
  }
}
