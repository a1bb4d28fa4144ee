export {
  type CertifyClientOptions,
  certifyClient,
  type ListedCase,
  listClientCases,
} from "./certify-client.js";
