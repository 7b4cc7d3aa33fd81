// The Bash parser. It is as large as the rest of the analyzer, so it is a separate bundle that can be loaded first.

export { forEachChild, parse } from 'unbash'
