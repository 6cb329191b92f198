// Two parts that are timed by themselves.
import { probe } from '../processes.mjs';

const partOf = (name, file) => ({ workloads: [name], measure: () => probe(file, 'measure') });

export const store = partOf('store', 'sqlite');
export const scanner = partOf('scanner', 'xml-scanner');
