// Separate from the analyzer, so that the audit can use it without loading the analyzer.

import type { SimpleCommand } from './types.ts'

export const runsGitHook = ({ program, words }: Pick<SimpleCommand, 'program' | 'words'>) =>
  program === 'git' && words.some((word) => word === 'commit' || word === 'push') && !words.includes('--no-verify')
