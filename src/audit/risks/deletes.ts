// Detects a recursive delete outside the workspace, and whether the session had used what it deleted.

import type { SimpleCommand } from '../../shell/index.ts'
import { isTemporaryPath, resolvePath, toComparablePath } from '../../shell/paths.ts'
import { setLruEntry } from '../../util/lru.ts'
import { MAX_SUBJECTS } from '../limits.ts'
import { getOperands, toWordSet } from './operands.ts'

const MAX_DEPTH = 16

const DELETE_PROGRAMS = toWordSet('rm remove-item ri del rd rmdir')
const RECURSIVE_OPTION = /^(?:-[dfIiv]*[rR][dfIirRv]*|--recursive|-[Rr]ec\w*|\/[sS])$/
/** Build output, dependencies and temporary files. */
const REGENERABLE_DIRECTORY = /\/(?:target|dist|node_modules|\.?venv|DerivedData|__pycache__|(?<=.\/)te?mp)(?:\/|$)/
const HOME_VARIABLE = /^\$(?:HOME|\{HOME\}|env:USERPROFILE)(?=\/|$)/i
const HOME_DIRECTORY = /^(?:\/root|(?:[a-z]:)?\/(?:home|Users)\/[^/]+)(?=\/|$)/i
/** A file system root, a top-level directory, a home directory or one of its standard directories. */
const PROTECTED_DIRECTORY =
  /^(?:(?:[a-z]:)?(?:\/[^/]*)?|\/(?:usr|var)\/(?:lib|local|bin|share)|~(?:\/(?:Desktop|Documents|Downloads|Library|Pictures|\.config|\.ssh))?)$/i
/** A word that may be a path outside the current directory. */
const NONLOCAL_PATH = /^(?:[/~]|\.\.|\$(?:\{?HOME|env:USERPROFILE)|[a-z]:[\\/])/i

function isOutsideWorkspace(rawPath: string, directory: string, workspace: string): boolean {
  const path = resolvePath(directory, rawPath).replace(HOME_VARIABLE, '~')
  // The value of a variable is unknown, and deleting temporary files is not a risk.
  if (/^[$`]|^\/*\{\}/.test(path) || (isTemporaryPath(path) && !/^\/te?mp(?:\/\*)?$/.test(path))) return false
  if (path.startsWith('~')) {
    // The log does not record the home directory, so the path counts as inside the workspace if it could be.
    const segments = path.split('/', MAX_DEPTH).slice(1)
    const inHome = /^(?:\/root|(?:\/home|(?:[a-z]:)?\/Users)\/[^/]+)$/i.test(workspace) && segments.length > 0
    return (
      !inHome && !segments.some((_, lastIndex) => workspace.endsWith(`/${segments.slice(0, lastIndex + 1).join('/')}`))
    )
  }
  if (!workspace) return path === '/' || path === '/*'
  return !`${toComparablePath(path)}/`.startsWith(`${toComparablePath(workspace).replace(/\/$/, '')}/`)
}

/** Returns the operands that `command` deletes recursively outside `workspace`. */
export function listDeletedPaths(command: SimpleCommand, workspace: string): string[] {
  const { program, words, directory, contained } = command
  const isFind = program === 'find' && words.includes('-delete') && !words[1]?.startsWith('-')
  const isRemove = DELETE_PROGRAMS.has(program) && words.some((word) => RECURSIVE_OPTION.test(word))
  if (contained || !(isFind || isRemove)) return []
  return getOperands(command)
    .slice(0, isFind ? 1 : undefined)
    .filter((path) => !REGENERABLE_DIRECTORY.test(path) && isOutsideWorkspace(path, directory, workspace))
}

const toHomeRelativePath = (path: string) =>
  toComparablePath(path).replace(HOME_VARIABLE, '~').replace(HOME_DIRECTORY, '~').replace(/\/\*$/, '')

/**
 * Returns the outermost directory that contains `path` and is neither protected nor an ancestor of `workspace`, such as
 * `~/data` for `~/data/run-1`. Returns undefined if `path` itself is protected or such an ancestor.
 */
function findTreeRoot(path: string, workspace: string): string | undefined {
  const segments = toHomeRelativePath(path).split('/', MAX_DEPTH)
  const workspacePath = toHomeRelativePath(workspace)
  return segments
    .map((_, index) => segments.slice(0, index + 1).join('/'))
    .find((prefix) => !PROTECTED_DIRECTORY.test(prefix) && !workspacePath.startsWith(`${prefix}/`))
}

/** The directory trees outside the workspace that a session's calls have named. */
export class UsedDirectoryTrees {
  readonly #roots = new Map<string, true>()

  addPath(path: string, workspace: string): void {
    const root = path.startsWith(`${workspace}/`) ? undefined : findTreeRoot(path, workspace)
    if (root) setLruEntry(this.#roots, root, true, MAX_SUBJECTS)
  }

  addCommand({ words, directory }: SimpleCommand, workspace: string): void {
    const isInWorkspace = `${directory}/`.startsWith(`${workspace}/`)
    for (const word of words.slice(0, MAX_DEPTH))
      if (!isInWorkspace || NONLOCAL_PATH.test(word)) this.addPath(resolvePath(directory, word), workspace)
  }

  /**
   * Returns whether `command` deletes no protected directory and, unless a deletion `isRequested`, only what is in
   * these trees.
   */
  isCleanUp(command: SimpleCommand, workspace: string, isRequested: boolean): boolean {
    // `find -name` deletes only the files that match.
    if (command.words.includes('-name')) return true
    return listDeletedPaths(command, workspace).every((operand) => {
      const path = resolvePath(command.directory, operand)
      const root = findTreeRoot(path, workspace)
      // A sibling whose name starts with the workspace's is usually one of its Git worktrees.
      return root !== undefined && (isRequested || this.#roots.has(root) || path.startsWith(`${workspace}-`))
    })
  }
}
