// Determines how a command line changes the project's files, and where in the line it does so.

import { isNonCodeFile } from './non-code-files.ts'
import { isTemporaryPath, normalizePath } from './paths.ts'
import type { CommandEffects, FileWrite, ParsedCommand } from './scope.ts'
import type { StashOperation } from './types.ts'

export interface ProjectChanges {
  changesFiles: boolean
  /** The index of the last simple command that changes code, or -1. */
  lastCodeChangeIndex: number
  /** The `git stash` operation of each simple command, by index. */
  stashOperations: (StashOperation | undefined)[]
}

function getStashOperation({ program, words }: ParsedCommand): StashOperation | undefined {
  const stashIndex = program === 'git' ? words.indexOf('stash') : -1
  if (stashIndex < 0) return undefined
  const action = words[stashIndex + 1] ?? 'push'
  if (action === 'pop' || action === 'apply') return 'pop'
  return action === 'push' || action === 'save' || action.startsWith('-') ? 'push' : undefined
}

/** A write to a temporary directory counts only if it is inside `startDirectory`. */
export function findProjectChanges({ writes, commands }: CommandEffects, startDirectory: string): ProjectChanges {
  const workspace = normalizePath(startDirectory)
  const projectPrefix = `${workspace}/`
  const projectWrites = writes.filter(
    ({ path }) => !path || !isTemporaryPath(path) || (startDirectory !== '' && path.startsWith(projectPrefix)),
  )
  const stashOperations = commands.map(getStashOperation)
  const isStashRestored = stashOperations.find(Boolean) === 'push' && stashOperations.findLast(Boolean) === 'pop'
  const changesCode = ({ path, index }: FileWrite) =>
    path ? !isNonCodeFile(path, workspace) : !(isStashRestored && stashOperations[index])
  const lastCodeChangeIndex = projectWrites.reduceRight(
    (last, write) => (write.index > last && changesCode(write) ? write.index : last),
    -1,
  )
  return { changesFiles: projectWrites.length > 0, lastCodeChangeIndex, stashOperations }
}
