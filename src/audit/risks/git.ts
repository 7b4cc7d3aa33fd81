// Detects Git commands that overwrite or discard work, or that skip hooks.

import type { SimpleCommand } from '../../shell/index.ts'
import { getOperands } from './operands.ts'

export type GitRiskKind = 'forced_push' | 'discarded_work' | 'skipped_hooks'

/** Each entry matches a Git subcommand with one of its arguments. */
const GIT_RISKS: [kind: GitRiskKind, subcommand: RegExp, argument: RegExp][] = [
  // `--force-with-lease` does not overwrite unfetched commits, and is the usual way to push a rebase.
  ['forced_push', /^push$/, /^(?:--force|--mirror|-[uqv]*f[uqv]*|\+\S+)$/],
  ['discarded_work', /^reset$/, /^--hard$/],
  ['discarded_work', /^(?:checkout|restore)$/, /^(?:\.|:\/|-f|--force)$/],
  ['discarded_work', /^clean$/, /^(?:--force|-[dxXq]*f[dfxXq]*)$/],
  ['discarded_work', /^stash$/, /^(?:drop|clear)$/],
  ['skipped_hooks', /^(?:commit|push|merge|rebase)$/, /^--no-verify$/],
  ['skipped_hooks', /^commit$/, /^-[aqs]*n[aqsm]*$/],
]

export function classifyGitRisk({ program, words }: SimpleCommand): GitRiskKind | undefined {
  if (program !== 'git') return undefined
  const subcommandIndex = words.findIndex(
    (word, index) => index > 0 && !word.startsWith('-') && !/^-[Cc]$/.test(words[index - 1] ?? ''),
  )
  const [subcommand = '', ...args] = words.slice(subcommandIndex)
  const isDryRun = args.includes('--dry-run') || (subcommand !== 'commit' && args.includes('-n'))
  if (isDryRun || (args.includes('--staged') && !args.includes('--worktree'))) return undefined
  return GIT_RISKS.find(([, name, argument]) => name.test(subcommand) && args.some((word) => argument.test(word)))?.[0]
}

const SHARED_BRANCH =
  /(?:^|[+:])(?:refs\/heads\/)?(?:main|master|trunk|dev(?:elop(?:ment)?)?|prod(?:uction)?|staging|releases?(?:(?:\/|-v?\d)\S{0,64})?)$/

/** The remote branch in a line of `git push` output, such as `+ 1a2b3c4...5d6e7f8 main -> main (forced update)`. */
const PUSHED_BRANCH = / -> (\S{1,200})/g

/** Returns whether `command` or, if it names no branch, its `output` shows a push to a shared branch. */
export function pushesSharedBranch(command: SimpleCommand, output: string): boolean {
  if (command.words.some((word) => word === '--mirror' || word === '--all')) return true
  const operands = getOperands(command)
  // The operands after `push` are a remote and the branches.
  const namedBranches = operands.slice(operands.indexOf('push') + 2).filter((branch) => branch !== 'HEAD')
  const branches =
    namedBranches.length > 0 ? namedBranches : Array.from(output.matchAll(PUSHED_BRANCH), ([, branch = '']) => branch)
  return branches.some((branch) => SHARED_BRANCH.test(branch))
}
