// Builds the check runs that a command's analysis reports, with their keys and display text.

import { hash } from 'node:crypto'
import { truncateText } from '../util/text.ts'
import { buildFullRunIdentity } from './coverage.ts'
import { resolvePath } from './paths.ts'
import type { ParsedCommand } from './scope.ts'
import type { CheckKind, CheckRun } from './types.ts'

const MAX_KEY_LENGTH = 240
const MAX_TEXT_LENGTH = 120

/** Returns undefined if `command` is not a check. `tools` are those that its output shows it to have run. */
export function createCheckRun(
  command: ParsedCommand,
  startDirectory: string,
  tools: readonly { name: string; kind: CheckKind }[] = [],
): CheckRun | undefined {
  if (!command.check) return undefined
  const { kind, identity, supersetIdentities, subsetIdentities, scope } = command.check
  const directory = resolvePath(startDirectory, command.directory)
  const run: CheckRun = {
    kind,
    key: buildCheckKey(kind, identity, directory),
    command: formatCommand(command),
    argumentCount: command.words.length - 1,
    outcome: 'unknown',
    scope: { ...scope, directory },
  }
  const covers = [
    ...subsetIdentities.map((item) => buildCheckKey(kind, item, directory)),
    ...tools.map((tool) => buildCheckKey(tool.kind, buildFullRunIdentity(tool.name), directory)),
  ]
  if (supersetIdentities.length > 0)
    run.coveredBy = supersetIdentities.map((item) => buildCheckKey(kind, item, directory))
  if (covers.length > 0) run.covers = covers
  return run
}

/** Returns a copy of `run` for each other kind that the configuration declares for `command`. */
export function createOtherKindRuns(run: CheckRun, command: ParsedCommand, startDirectory: string): CheckRun[] {
  const { check } = command
  return (check?.otherKinds ?? []).map((kind) => ({
    ...run,
    ...createCheckRun({ ...command, check: check && { ...check, kind } }, startDirectory),
    outcome: run.outcome,
  }))
}

/** `runs` are the kinds of one failed command, whose exit status does not show which of them failed. */
export function convertToJointFailure(runs: CheckRun[]): void {
  for (const run of runs) run.outcome = 'unknown'
  if (!runs[0]?.isSetupError) reportJointFailure(runs)
}

/** Sets `jointFailure` on the last of `candidates`. A pass of any candidate clears it, because any may be the cause. */
export function reportJointFailure(candidates: CheckRun[]): void {
  const commands = new Map(candidates.map(({ key, command }) => [key, command]))
  const keys = [...commands.keys()].sort()
  const last = candidates.at(-1) as CheckRun
  last.jointFailure = {
    kinds: [...new Set(candidates.map(({ kind }) => kind))],
    key: `one of ${hash('sha256', keys.join('\n'))}`,
    command: truncateText([...new Set(commands.values())].join(', or '), MAX_TEXT_LENGTH),
    coveredBy: [...keys, ...candidates.flatMap(({ coveredBy = [] }) => coveredBy)],
  }
}

function appendDirectory(text: string, directory: string): string {
  return directory ? `${text} (in ${directory})` : text
}

export function buildCheckKey(kind: CheckKind, identity: string, directory: string): string {
  const key = appendDirectory(`${kind}: ${identity}`, directory)
  return key.length > MAX_KEY_LENGTH ? `${kind}: ${hash('sha256', key)}` : key
}

function formatCommand({ words, directory }: ParsedCommand): string {
  return toDisplayText(appendDirectory(words.join(' '), directory))
}

export const toDisplayText = (text: string) => truncateText(text, MAX_TEXT_LENGTH).replace(/\p{Cc}/gu, ' ')
