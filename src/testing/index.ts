export type { ScriptedBlock, ScriptedCall, ScriptedResponse } from './stand-in/script.ts';
export { startStandIn } from './stand-in/server.ts';
export type { StandIn, StandInOptions, StandInRequest, StandInScript } from './stand-in/server.ts';
export { storeContract } from './store-contract.ts';
export type { StoreContractCase } from './store-contract.ts';
