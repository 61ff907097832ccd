"""Telling a RIS or another program of a result: writing HL7 v2 and FHIR, and sending those and webhooks."""
