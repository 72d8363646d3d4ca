"""The people who are monitored: enrolment, consent, linked handles and withdrawal."""
